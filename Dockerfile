# The image of `make image`, for those who have a container engine: docker build -t klua .
FROM debian:bookworm AS build
COPY . /klua
WORKDIR /klua
RUN apt-get update && scripts/setup build static && make static
RUN echo 'nonroot:x:65532:65532::/:/sbin/nologin' >build/passwd && echo 'nonroot:x:65532:' >build/group

FROM scratch
COPY --from=build /klua/build/passwd /klua/build/group /etc/
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /klua/build/static/klua /usr/bin/
USER 65532:65532
ENV PATH=/usr/bin
ENTRYPOINT ["/usr/bin/klua"]
