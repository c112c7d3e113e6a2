# From the top of the repository: docker build -f deployments/Dockerfile -t vigil .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=unreleased
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X github.com/vigil-health/vigil/cmd/vigil/internal/cli.version=${VERSION}" -o /vigil ./cmd/vigil
RUN mkdir /empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /vigil /vigil
# `vigil import` and `vigil score` sort large files here.
COPY --from=build --chown=65532:65532 /empty /tmp
USER 65532:65532
# Loopback inside a container is out of everyone's reach, so here it is the published ports that limit access.
ENV VIGIL_LISTEN=0.0.0.0:8080 VIGIL_METRICS_LISTEN=0.0.0.0:9464
EXPOSE 8080 9464 2575
ENTRYPOINT ["/vigil"]
CMD ["serve"]
