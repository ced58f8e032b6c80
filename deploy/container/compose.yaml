# A control plane on one machine: three NATS nodes, and two of each control service.
# It outlives any one process, and not the machine. Workers join from their own hosts.
#
#   bailey cluster init fleet --node HOST:4222:6222 --node HOST:4223:6223 --node HOST:4224:6224
#   export BAILEY_CLUSTER=$PWD/fleet BAILEY_USER=$(id -u):$(id -g)
#   docker compose -f deploy/container/compose.yaml up -d
#   bailey cluster apply
#
# A service is unhealthy until that last command has put it on the roster.
name: bailey

x-confined: &confined
  image: ${BAILEY_IMAGE:-bailey}
  pull_policy: never
  # Only their owner can read the credentials. Do not let that be root.
  user: ${BAILEY_USER:?set it to the UID:GID that owns the cluster's directory}
  # A node's certificate names the address by which everyone reaches it, its peers too.
  network_mode: host
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges"]
  restart: unless-stopped
  stop_grace_period: 30s

x-often: &often {interval: 5s, timeout: 5s, retries: 3, start_period: 30s}

services:
  n1:
    <<: *confined
    command: serve nats --config /node/nats.conf --monitor 127.0.0.1:8222
    volumes: ["${BAILEY_CLUSTER:?set it to the absolute path of the fleet}/nodes/n1:/node"]
    healthcheck: {<<: *often, test: [CMD, /bailey, serve, health, --live, "127.0.0.1:8222"]}
  n2:
    <<: *confined
    command: serve nats --config /node/nats.conf --monitor 127.0.0.1:8223
    volumes: ["${BAILEY_CLUSTER}/nodes/n2:/node"]
    healthcheck: {<<: *often, test: [CMD, /bailey, serve, health, --live, "127.0.0.1:8223"]}
  n3:
    <<: *confined
    command: serve nats --config /node/nats.conf --monitor 127.0.0.1:8224
    volumes: ["${BAILEY_CLUSTER}/nodes/n3:/node"]
    healthcheck: {<<: *often, test: [CMD, /bailey, serve, health, --live, "127.0.0.1:8224"]}
  checker-1:
    <<: *confined
    command: serve checker --creds /creds --metrics 127.0.0.1:9461
    volumes: ["${BAILEY_CLUSTER}/members/checker-1:/creds:ro"]
    healthcheck: {<<: *often, test: [CMD, /bailey, serve, health, "127.0.0.1:9461"]}
  resolver-1:
    <<: *confined
    command: serve resolver --creds /creds --metrics 127.0.0.1:9462
    volumes: ["${BAILEY_CLUSTER}/members/resolver-1:/creds:ro"]
    healthcheck: {<<: *often, test: [CMD, /bailey, serve, health, "127.0.0.1:9462"]}
  supervisor-1:
    <<: *confined
    command: serve supervisor --creds /creds --metrics 127.0.0.1:9463
    volumes: ["${BAILEY_CLUSTER}/members/supervisor-1:/creds:ro"]
    healthcheck: {<<: *often, test: [CMD, /bailey, serve, health, "127.0.0.1:9463"]}
  auditor-1:
    <<: *confined
    command: serve auditor --creds /creds --metrics 127.0.0.1:9464
    volumes: ["${BAILEY_CLUSTER}/members/auditor-1:/creds:ro"]
    healthcheck: {<<: *often, test: [CMD, /bailey, serve, health, "127.0.0.1:9464"]}
  checker-2:
    <<: *confined
    command: serve checker --creds /creds --metrics 127.0.0.1:9465
    volumes: ["${BAILEY_CLUSTER}/members/checker-2:/creds:ro"]
    healthcheck: {<<: *often, test: [CMD, /bailey, serve, health, "127.0.0.1:9465"]}
  resolver-2:
    <<: *confined
    command: serve resolver --creds /creds --metrics 127.0.0.1:9466
    volumes: ["${BAILEY_CLUSTER}/members/resolver-2:/creds:ro"]
    healthcheck: {<<: *often, test: [CMD, /bailey, serve, health, "127.0.0.1:9466"]}
  supervisor-2:
    <<: *confined
    command: serve supervisor --creds /creds --metrics 127.0.0.1:9467
    volumes: ["${BAILEY_CLUSTER}/members/supervisor-2:/creds:ro"]
    healthcheck: {<<: *often, test: [CMD, /bailey, serve, health, "127.0.0.1:9467"]}
  auditor-2:
    <<: *confined
    command: serve auditor --creds /creds --metrics 127.0.0.1:9468
    volumes: ["${BAILEY_CLUSTER}/members/auditor-2:/creds:ro"]
    healthcheck: {<<: *often, test: [CMD, /bailey, serve, health, "127.0.0.1:9468"]}
