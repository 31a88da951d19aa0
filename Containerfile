# The chart's three images. Build each with --target:
#   podman build --target quoth -t REGISTRY/quoth:0.1.0 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN make build && scripts/setup.sh images
RUN for image in quoth quoth-dev quoth-keylime; do images/root.sh $image /roots/$image || exit; done

FROM scratch AS base
ENV PATH=/usr/local/bin:/usr/bin
USER 65532

FROM base AS quoth-keylime
COPY --from=build /roots/quoth-keylime /

FROM base AS quoth-dev
COPY --from=build /roots/quoth-dev /

FROM base AS quoth
COPY --from=build /roots/quoth /
