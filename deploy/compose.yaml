# Team mode. docs/deployment.md has the first steps; the settings go in .env beside this file.
name: istok

x-image: &image
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true
  restart: unless-stopped

services:
  istok:
    <<: *image
    env_file: .env
    environment:
      ISTOK_DATABASE_URL: postgresql://istok@postgres/istok
      # Apart from the address, so that it may hold any character.
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
      ISTOK_CHROMA_URL: http://chroma:8000
      # A company's proxy cannot reach it. Programs differ in which spelling they prefer.
      NO_PROXY: &direct chroma,${NO_PROXY:-${no_proxy:-localhost}}
      no_proxy: *direct
    # For a proxy on this machine that adds HTTPS.
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["istok:/var/lib/istok"]
    # Running answers get 30 seconds to finish.
    stop_grace_period: 45s
    depends_on:
      postgres: {condition: service_healthy}
      chroma: {condition: service_healthy}

  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: istok
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      # Over TCP, since the server that first fills the volume listens on its socket alone.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "istok"]
      interval: 5s
      retries: 24

  # From Istok's own image, so that the server's version is the client's. It has no password and no port.
  chroma:
    <<: *image
    command: ["chroma", "run", "--host", "0.0.0.0", "--port", "8000", "--path", "/var/lib/istok/chroma"]
    volumes: ["chroma:/var/lib/istok"]
    healthcheck:
      test: ["CMD", "python", "-c", "import socket; socket.create_connection(('127.0.0.1', 8000))"]
      interval: 5s

volumes:
  istok:
  postgres:
  chroma:
