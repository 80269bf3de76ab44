FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath \
    -ldflags "-s -w -X github.com/mqbench/mqbench/workloads.release=$VERSION" \
    -o /mqbench ./cmd/mqbench

# The binary is static. BusyBox is here for the shell that scripts/kubernetes/job.yaml uses.
FROM busybox:1.37
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/LICENSE /usr/share/doc/mqbench/
COPY --from=build /mqbench /bin/
USER 65534:65534
WORKDIR /tmp
ENTRYPOINT ["mqbench"]
CMD ["help"]
