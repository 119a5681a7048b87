# docker compose -f docker/compose.yaml up
name: qconv

services:
  server:
    image: qconv
    build:
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      QCONV_METRICS_LISTEN: 0.0.0.0:9090
    # The server has no credentials, so only this host may reach it.
    ports:
      - 127.0.0.1:50051:50051
      - 127.0.0.1:8000:8000
      - 127.0.0.1:9090:9090
    volumes:
      - cache:/var/cache/qconv
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    # Longer than --shutdown_grace.
    stop_grace_period: 15s

volumes:
  cache:
