/** Small plots of the last few minutes, on a canvas. */

const AXIS_WIDTH = 40, MARGIN = 7, CAPTION_HEIGHT = 18, SHORTEST_SPAN = 30;

export const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);

/** The least of 1, 2, 5, 10, 20… that is not below `value`. */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 5, 10].find((step) => step * power >= value) * power;
}

/**
 * Draw areas from 0 to `top`, the first at the back. Each is {colour, opacity, values}, with a
 * value or null for each of `times`. `marks` are times to draw a line at.
 */
export function plot(canvas, { times, areas, top, format, marks = [] }) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);

  const end = times.at(-1) ?? 0, span = Math.max(end - (times[0] ?? 0), SHORTEST_SPAN);
  const floor = height - CAPTION_HEIGHT;
  const x = (time) => width - ((end - time) / span) * (width - AXIS_WIDTH);
  const y = (value) => floor - (value / top) * (floor - MARGIN);

  function line(points, style) {
    pen.beginPath();
    for (const point of points) pen.lineTo(...point);
    pen.strokeStyle = style;
    pen.stroke();
  }

  Object.assign(pen, { font: "11px system-ui", fillStyle: colour("faint"), lineJoin: "round" });
  pen.fillText(span < 120 ? `${Math.round(span)} s ago` : `${Math.round(span / 60)} min ago`, AXIS_WIDTH, height - 2);
  pen.textAlign = "right";
  pen.fillText("now", width, height - 2);
  for (const value of [0, top / 2, top]) {
    pen.fillText(format(value), AXIS_WIDTH - 6, y(value) + 4);
    line([[AXIS_WIDTH, y(value)], [width, y(value)]], colour("line"));
  }

  pen.lineWidth = 1.5;
  for (const area of areas) {
    const points = area.values.flatMap((value, i) => (value === null ? [] : [[x(times[i]), y(value)]]));
    if (!points.length) continue;
    line(points, area.colour);
    pen.lineTo(points.at(-1)[0], floor);
    pen.lineTo(points[0][0], floor);
    Object.assign(pen, { fillStyle: area.colour, globalAlpha: area.opacity });
    pen.fill();
    pen.globalAlpha = 1;
  }

  pen.setLineDash([3, 3]);
  for (const time of marks.filter((time) => time >= end - span)) {
    const at = Math.min(x(time), width - 1);
    line([[at, MARGIN], [at, floor]], colour("ink"));
  }
}
