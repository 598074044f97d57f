name: Deploy

on:
  push:
  workflow_dispatch:
    inputs:
      allow:
        description: The codes of refusals that you mean, such as most-files-removed

permissions:
  contents: read

jobs:
  deploy:
    # Off until the repository's variable DEPLOY_STACKS lists the stacks, as in ["staging", "prod"].
    if: vars.DEPLOY_STACKS != '' && github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
    strategy:
      max-parallel: 1
      matrix:
        stack: ${{ fromJSON(vars.DEPLOY_STACKS || '["none"]') }}
    # A run waits for the one before it, and is never cut short by the next. GitHub keeps only one waiting run,
    # so a push cancels a manual run that still waits, and does not inherit its `allow`.
    concurrency:
      group: deploy-${{ matrix.stack }}
      cancel-in-progress: false
    # Its token can change the cluster, so limit this environment to the default branch.
    environment: ${{ matrix.stack }}-deploy
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          lfs: true
          # With the whole history, Git can tell whether this commit is older than the live one.
          fetch-depth: 0
      - uses: actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0
        with:
          node-version: 22
      - run: npm ci --ignore-scripts
      # With no command, this only installs the CLI.
      - uses: pulumi/actions@8e5e406f4007fca908480587cb9893c07090f58d # v7.0.0
      - name: Deploy
        run: |
          # GitHub passes a secret that is not set as an empty text, which Pulumi would take for a value.
          for name in PULUMI_ACCESS_TOKEN PULUMI_BACKEND_URL PULUMI_CONFIG_PASSPHRASE; do [ -n "${!name}" ] || unset "$name"; done
          pulumi up --yes --non-interactive --suppress-outputs --stack "${PULUMI_ORGANIZATION:+$PULUMI_ORGANIZATION/}$STACK"
        env:
          STACK: ${{ matrix.stack }}
          DOKS_NGINX_ALLOW: ${{ inputs.allow }}
          DIGITALOCEAN_TOKEN: ${{ secrets.DIGITALOCEAN_TOKEN }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_BACKEND_URL: ${{ secrets.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          PULUMI_ORGANIZATION: ${{ vars.PULUMI_ORGANIZATION }}
