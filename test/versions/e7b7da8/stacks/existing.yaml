config:
  doks-nginx:cluster:
    existing: theirs
    credentials: doctl
