# docker build --file deploy/Dockerfile --tag hippostream:0.3.0 .
FROM python:3.11-slim AS build
# To add the extra `local`, name its build of torch: cpu, or one for a GPU such as cu130.
ARG TORCH=none
WORKDIR /source
COPY . .
RUN deploy/install /opt/hippostream "$TORCH"

FROM python:3.11-slim
RUN useradd --create-home --uid 10001 hippostream
COPY --from=build /opt/hippostream /opt/hippostream
USER 10001
WORKDIR /home/hippostream
ENV PATH=/opt/hippostream/bin:$PATH \
    HIPPOSTREAM_MONITOR=0.0.0.0:9464 \
    HIPPOSTREAM_LOG_FORMAT=json
# The default embedder is in the image, so that a worker starts without the model hub.
RUN python -c "from hippostream.models.encoders import OnnxEncoder; OnnxEncoder(threads=1)"
EXPOSE 9464 19080
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"]
ENTRYPOINT ["hippostream"]
CMD ["--help"]
