# Copy into .github/workflows/, and list one runner of each class. Run it on the branch whose
# baselines are to change: it opens a pull request into that branch.
name: perfgate baseline update

on:
  workflow_dispatch:
    inputs:
      reason:
        description: Why worse values are acceptable. Without it, they are refused.
        type: string
      filter:
        description: The tests to record, as a GoogleTest pattern
        type: string
      tier:
        description: The cases to record
        type: choice
        options: [pre-merge, nightly, all]
        default: pre-merge

permissions:
  contents: read

jobs:
  record:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { label: gpu, device: cuda }
          - { label: cpu, device: cpu }
    runs-on: [self-hosted, linux, "${{ matrix.label }}"]
    timeout-minutes: 360
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - env:
          DEVICE: ${{ matrix.device }}
          REASON: ${{ inputs.reason }}
          FILTER: ${{ inputs.filter }}
          TIER: ${{ inputs.tier }}
          PERFGATE_CACHE_DIR: ${{ runner.tool_cache }}/perfgate
          CI_DEPS_DIR: ${{ runner.tool_cache }}/perfgate-deps
        run: >-
          ci/pipeline/update-baselines
          --device "$DEVICE" --reason "$REASON" --filter "$FILTER" --tier "$TIER"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: recording-${{ matrix.label }}-${{ matrix.device }}
          path: perfgate-out
          overwrite: true

  propose:
    needs: record
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          pattern: recording-*
          path: perfgate-recordings
      - run: ci/pipeline/propose-baselines perfgate-recordings
      - if: ${{ !cancelled() }}
        run: cat perfgate-out/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: proposal
          path: perfgate-out
          overwrite: true

  # The only job that can write. It builds nothing.
  pull-request:
    needs: propose
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v7
        with:
          name: proposal
          path: perfgate-out
      - if: hashFiles('perfgate-out/baselines.patch') != ''
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: baselines/${{ github.run_id }}-${{ github.run_attempt }}
        run: |
          ci/pipeline/push-proposal perfgate-out/baselines.patch --branch "$BRANCH"
          gh pr create --base="$GITHUB_REF_NAME" --head="$BRANCH" \
            --title='Update the perf baselines' --body-file=perfgate-out/summary.md
