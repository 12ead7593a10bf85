FROM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-X main.version=$VERSION" -o /out/ ./cmd/cachesync ./examples/demo

FROM alpine:3.22 AS base
RUN apk add --no-cache ca-certificates tzdata
COPY --from=build /out/cachesync /usr/local/bin/
USER nobody

FROM base AS demo
COPY --from=build /out/demo /usr/local/bin/
ENV CACHESYNC_BIN=/usr/local/bin/cachesync
ENTRYPOINT ["demo", "-compose"]

# The default target. Mount a config at /etc/cachesync/cachesync.yaml.
FROM base AS cachesync
WORKDIR /etc/cachesync
EXPOSE 9464
ENTRYPOINT ["cachesync"]
CMD ["run"]
