# docker build -f docker/Dockerfile -t qconv .
#
# That compiles the checkout. `./run image` sets SOURCE to `unpack` instead, with
# the tarball of `./run package` as the context. Each stage makes /opt/qconv.

ARG BASE=debian:bookworm-slim
ARG SOURCE=compile

FROM ${BASE} AS runtime
# NVIDIA's container runtime mounts the driver, but not the file that names it.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates ocl-icd-libopencl1 pocl-opencl-icd python3 \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/archives/*.deb \
    && echo libnvidia-opencl.so.1 >/etc/OpenCL/vendors/nvidia.icd \
    && install -D -m 644 -t /etc/OpenCL/nvidia /etc/OpenCL/vendors/nvidia.icd \
    && groupadd --gid 10001 qconv \
    && useradd --uid 10001 --gid 10001 --home-dir /var/cache/qconv --shell /usr/sbin/nologin qconv \
    && install -d -o qconv -g qconv /var/cache/qconv

# `--gpus` and Kubernetes set NVIDIA_VISIBLE_DEVICES. Setting it here would show
# every GPU to a container that asked for none. Some clusters mount the driver
# under /usr/local/nvidia.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64
# The server, the importer, POCL and NVIDIA's driver write only their caches, under HOME.
ENV HOME=/var/cache/qconv \
    TMPDIR=/var/cache/qconv \
    PATH=/opt/qconv/bin:$PATH:/opt/qconv-import/bin \
    QCONV_LISTEN=0.0.0.0:50051 \
    QCONV_HTTP_LISTEN=0.0.0.0:8000
VOLUME /var/cache/qconv

# Numeric, so that Kubernetes can check runAsNonRoot.
USER 10001:10001
EXPOSE 50051 8000
# An engine takes only 0 and 1 from a health check.
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s CMD qconv health --timeout=3s || exit 1
# No shell in between, so SIGTERM reaches the server.
ENTRYPOINT ["qconv_server"]

FROM ${BASE} AS unpack
COPY qconv-*.tar.gz /package/
RUN tar -xf /package/qconv-*.tar.gz -C /package \
    && mv /package/qconv-*/ /opt/qconv

FROM ${BASE} AS compile
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates curl
WORKDIR /src
COPY . .
# Behind a proxy that intercepts TLS, add --secret id=ca,src=BUNDLE.pem.
RUN --mount=type=secret,id=ca,target=/etc/ssl/certs/ca-certificates.crt \
    SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt ./run package /package \
    && ./run bazel shutdown \
    && rm -rf .pixi ~/.cache \
    && tar -xf /package/qconv-*.tar.gz -C /package \
    && mv /package/qconv-*/ /opt/qconv

FROM ${SOURCE} AS package

FROM ${BASE} AS importer
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-venv
COPY --from=package /opt/qconv/share/qconv /src
RUN --mount=type=secret,id=ca,target=/etc/ssl/certs/ca-certificates.crt \
    python3 -m venv /opt/qconv-import \
    && PIP_CERT=/etc/ssl/certs/ca-certificates.crt \
       /opt/qconv-import/bin/pip install --no-cache-dir /src/client/python

FROM runtime
COPY --from=importer /opt/qconv-import /opt/qconv-import
COPY --from=package /opt/qconv /opt/qconv
