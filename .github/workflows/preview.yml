name: Preview

# Never pull_request_target: a preview runs the pull request's code.
on:
  pull_request:
    # The labels decide which refusals are lifted, so each change of them needs a new report.
    types: [opened, synchronize, reopened, labeled, unlabeled]

permissions: {}

concurrency:
  group: preview-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  skipped:
    name: Skipped, since forks and Dependabot get no secrets
    if: github.event.pull_request.head.repo.full_name != github.repository || github.actor == 'dependabot[bot]'
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - run: |
          why="Preview skipped: forks and Dependabot get no secrets. Read the change, then push it to a branch here."
          echo "::notice::$why"
          echo "$why" >> "$GITHUB_STEP_SUMMARY"

  stacks:
    if: github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: read
    outputs:
      names: ${{ steps.find.outputs.names }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Find the stack files
        id: find
        run: |
          names=$(find . -maxdepth 1 -name 'Pulumi.*.yaml' | sed -nE 's/^..Pulumi\.([[:alnum:]_][[:alnum:]_.-]*)\.yaml$/"\1"/p' | sort | paste -sd ,)
          echo "names=[$names]" >> "$GITHUB_OUTPUT"

  preview:
    needs: stacks
    strategy:
      fail-fast: false
      matrix:
        stack: ${{ fromJSON(needs.stacks.outputs.names) }}
    # Any branch can use this environment's secrets, so its DigitalOcean token must not be able to enter the cluster.
    environment: ${{ matrix.stack }}
    permissions:
      contents: read
      pull-requests: write
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    env:
      STACK: ${{ matrix.stack }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          lfs: true
      - uses: actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0
        with:
          node-version: 22
      - run: npm ci --ignore-scripts
      # With no command, this only installs the CLI.
      - uses: pulumi/actions@8e5e406f4007fca908480587cb9893c07090f58d # v7.0.0
      - name: Preview
        run: npm run --silent preview -- "$STACK" | tee "$RUNNER_TEMP/report.md"
        # Naming the shell turns on pipefail.
        shell: bash
        env:
          # A label such as most-files-removed says that this release is meant.
          DOKS_NGINX_ALLOW: ${{ join(github.event.pull_request.labels.*.name) }}
          DIGITALOCEAN_TOKEN: ${{ secrets.DIGITALOCEAN_TOKEN }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          PULUMI_BACKEND_URL: ${{ secrets.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          PULUMI_ORGANIZATION: ${{ vars.PULUMI_ORGANIZATION }}
      - name: Comment
        if: ${{ !cancelled() }}
        run: node src/cli/comment.mjs "$STACK" "$RUNNER_TEMP/report.md"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
