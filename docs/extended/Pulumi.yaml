name: extended
runtime: nodejs
main: index.ts
config:
  pulumi:disable-default-providers:
    value: [kubernetes]
