# Copy into .github/workflows/, and set the runner. The runners must be of one class.
name: perfgate nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  shard:
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          PERFGATE_CACHE_DIR: ${{ runner.tool_cache }}/perfgate
          CI_DEPS_DIR: ${{ runner.tool_cache }}/perfgate-deps
        run: ci/pipeline/nightly-shard --device cuda --shard "$SHARD"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: perfgate-out
          overwrite: true

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write # For refs/perfgate/history. Only the step that pushes it is given the token.
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: perfgate-shards
      - run: ci/pipeline/nightly-merge perfgate-shards
      - if: ${{ !cancelled() && github.event_name == 'schedule' && hashFiles('perfgate-out/history.html') != '' }}
        env:
          REMOTE: ${{ github.server_url }}/${{ github.repository }}
          TOKEN: ${{ github.token }}
        run: |
          program=$(git config --file ci/perfgate.ini perfgate.program || echo perfgate)
          "$program" history add perfgate-out/results.json --remote "${REMOTE/:\/\//://x-access-token:$TOKEN@}"
          "$program" history --html perfgate-out/history.html
      - if: ${{ !cancelled() }}
        run: cat perfgate-out/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: nightly
          path: perfgate-out
          overwrite: true
