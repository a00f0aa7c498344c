# An always-on member. docs/guides/install.md describes the variables, which go in .env beside this.
name: echo-node
services:
  node:
    build:
      context: ../..
      dockerfile: scripts/container/Dockerfile
    environment:
      ECHO_NODE_ADDRESS: ${ECHO_NODE_ADDRESS:?Set it to the name or address at which members reach this machine.}
      ECHO_NODE_NAME: ${ECHO_NODE_NAME:-}
      ECHO_NODE_TICKET: ${ECHO_NODE_TICKET:-}
    ports:
      - "${ECHO_NODE_PUBLISH:-7437}:7437"
    volumes:
      - data:/data
    restart: unless-stopped
    stop_grace_period: 30s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
volumes:
  data:
