# One replica on SQLite. The first start prints the link to the setup page, and keeps the App's key in the volume.
# GitHub must reach /webhook through a reverse proxy of yours that has TLS.
name: undraft

services:
  undraft:
    build:
      context: ..
      dockerfile: deploy/Containerfile
    restart: unless-stopped
    stop_grace_period: 1m
    ports:
      - 127.0.0.1:8080:8080
    # Any key of docs/configuration.md, as in UNDRAFT_GITHUB__ACCOUNTS.
    environment:
      UNDRAFT_LOG_FORMAT: text
    volumes:
      - data:/data
      # Artifacts are unpacked here, and can be too large for memory.
      - /tmp
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
