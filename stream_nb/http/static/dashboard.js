/** Follows the server's status, and says so whenever it is locked, not ready or cut off. */

import { call, token } from "./api.js";
import { showDisputes } from "./disputes.js";
import { clock, find, say } from "./dom.js";
import { showLookup } from "./lookup.js";
import { showOverview } from "./overview.js";
import { setClasses } from "./picker.js";
import { heldRows, showQueue, wantedKind } from "./queue.js";
import { showWorkbench } from "./workbench.js";

const PATIENCE_SECONDS = 4;

let heardAt;

function showState(name, trouble = "") {
  say(find("#state"), name);
  find("#state").className = `badge ${name === "ready" ? "good" : "bad"}`;
  say(find("#trouble"), trouble);
  find("main").classList.toggle("stale", name === "cut off");
}

function showLock(isLocked) {
  find("#unlock").hidden = !isLocked;
  find("main").hidden = isLocked;
  find("#lock").hidden = isLocked || !token.get();
}

function askForToken() {
  showState("locked", token.get() ? "That token is wrong. Try another." : "");
  token.forget();
  showLock(true);
  find("#token").focus();
}

function showStatus(status, held) {
  heardAt = Date.now() / 1000;
  showLock(false);
  if (status.ready) showState("ready");
  else if (status.awaits_input) showState("waiting", "The stream starts once the first line of its input has come.");
  else showState("not ready", "The stream is not running just now: it is starting or reconnecting, or cannot write to its disk. Its log says which.");
  find("#read-only").hidden = status.can_teach;
  document.body.classList.toggle("read-only", !status.can_teach);
  setClasses(status.fixed_classes.length ? status.fixed_classes : status.class_names, status.fixed_classes.length > 0);
  showOverview(status);
  showDisputes(status);
  showLookup(status);
  showWorkbench(status);
  showQueue(status, held);
}

/** Refresh each second, until the server asks for a token. */
async function follow() {
  if (!document.hidden) {
    const held = heldRows();
    const status = await call(`status?hold=${held}&kind=${wantedKind()}`, null, PATIENCE_SECONDS).catch((error) => error);
    if (status.status === 401) return askForToken();
    if (status instanceof Error) {
      showState("cut off", `${status.message}${heardAt ? ` What you see is from ${clock(heardAt)}.` : ""} Trying again…`);
    } else {
      showStatus(status, held);
    }
  }
  setTimeout(follow, 1000);
}

find("#unlock").onsubmit = (event) => {
  event.preventDefault();
  token.set(find("#token").value.trim());
  event.target.reset();
  event.target.hidden = true;
  follow();
};

find("#lock").onclick = () => {
  token.forget();
  location.reload();
};

follow();
