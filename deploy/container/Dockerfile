# The control plane: a NATS node, or any service but the perimeter. The context is
# the directory that holds the static binary: bin/ after `make`, or an unpacked release.
#
#   docker build -f deploy/container/Dockerfile -t bailey bin
FROM scratch
COPY bailey /bailey
USER 65532:65532
# A control service keeps nothing, so a tmpfs will do.
ENV BAILEY_HOME=/tmp/bailey
ENTRYPOINT ["/bailey"]
CMD ["--help"]
