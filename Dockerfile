FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath \
    -ldflags "-s -w -X github.com/warrener/warrener/protocol.Version=$VERSION" \
    -o /warrener ./cmd/warrener

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /warrener /usr/local/bin/warrener
USER 65532:65532
# Probes and Prometheus come from outside the container.
ENV WARRENER_HTTP_ADDR=:8781
EXPOSE 8781
ENTRYPOINT ["/usr/local/bin/warrener"]
CMD ["serve"]
