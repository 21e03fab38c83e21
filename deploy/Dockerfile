# From the repository's root: docker build -f deploy/Dockerfile -t kfrt .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
# Under its second name kfrt is kfrt serve, for the deployments that name TensorFlow Serving's binary.
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH go build -trimpath -ldflags='-s -w' -o /out/kfrt ./cmd/kfrt \
 && ln -s kfrt /out/tensorflow_model_server

FROM scratch
COPY --from=build /out/ /usr/bin/
ENV PATH=/usr/bin KFRT_SERVE_HOST=0.0.0.0 MODEL_BASE_PATH=/models MODEL_NAME=model
USER 65532:65532
EXPOSE 8500 8501
ENTRYPOINT ["/usr/bin/kfrt", "serve"]
