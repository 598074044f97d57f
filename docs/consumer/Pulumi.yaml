name: site-check
description: Fetches the site from inside its cluster
runtime: nodejs
main: index.ts
config:
  pulumi:disable-default-providers:
    value: [kubernetes]
