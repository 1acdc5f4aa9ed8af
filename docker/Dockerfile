# From the repository's root: docker build -f docker/Dockerfile -t stream-nb .
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY stream_nb stream_nb
COPY docker/install.sh docker/
RUN sh docker/install.sh /opt/stream-nb

FROM python:3.13-slim
COPY --from=build /opt/stream-nb /opt/stream-nb
RUN useradd --uid 10001 --no-create-home stream-nb && install -d -o stream-nb -m 700 /state
# The kernels were compiled for a generic processor, so that they load on any.
ENV PATH=/opt/stream-nb/bin:$PATH NUMBA_CPU_NAME=generic
USER 10001
VOLUME /state
ENTRYPOINT ["stream-nb"]
CMD ["demo"]
