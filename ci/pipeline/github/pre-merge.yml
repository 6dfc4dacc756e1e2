# Copy into .github/workflows/, set the runners, and require the checks `cpu` and `gpu-verdict`.
# If your default branch is not `main`, name it below. It needs ci/perfgate.ini, whose `build` lines
# must install whatever a runner lacks.
name: perfgate pre-merge

# Never pull_request_target: under pull_request, a fork gets no secrets and a read-only token.
on:
  pull_request:
    types: [opened, synchronize, reopened, labeled]
  merge_group:
  # A pull request can read only its own caches and those of its base or the default branch. So `cpu`
  # also runs there, against the commit itself, to save the builds that pull requests will need.
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: perfgate-pre-merge-${{ github.event.pull_request.number || github.ref }}
  cancel-in-progress: ${{ github.event_name != 'push' }}

env:
  BASE_COMMIT: ${{ github.event_name == 'push' && github.sha || github.event.merge_group.base_sha }}
  # Later jobs run what is in the cache of reference builds, so a fork's job adds nothing to it.
  FROM_FORK: ${{ github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository }}

jobs:
  cpu:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/cache/restore@v5
        with:
          path: ~/.cache/perfgate
          key: perfgate-cpu-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: perfgate-cpu-
      - run: |
          setting() { git config --file ci/perfgate.ini --get-all "perfgate.$1"; }
          PERFGATE_DEVICE=cpu bash -eo pipefail -c "$(setting build)" ||
            { mkdir -p perfgate-out && echo '**Error:** the build failed' >perfgate-out/summary.md; exit 2; }
          "$({ setting program || echo perfgate; } | tail -n 1)" pre-merge --no-build --device cpu --base "${BASE_COMMIT:-origin/$GITHUB_BASE_REF}"
        continue-on-error: ${{ github.event_name == 'push' }}
        env:
          PERFGATE_CACHE_SIZE: 2GiB
      # Any other's would be saved where no pull request can read it, and push this one out.
      - if: ${{ !cancelled() && github.event_name == 'push' }}
        uses: actions/cache/save@v5
        with:
          path: ~/.cache/perfgate
          key: perfgate-cpu-${{ github.run_id }}-${{ github.run_attempt }}
      - if: ${{ !cancelled() }}
        run: cat perfgate-out/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: pre-merge-cpu
          path: perfgate-out
          overwrite: true

  gpu:
    # A fork's commit runs here when a maintainer adds the label. After a push, or another label, it
    # must be removed and added again.
    if: >-
      github.event_name == 'merge_group' ||
      github.event.pull_request.head.repo.full_name == github.repository ||
      (github.event.action == 'labeled' && github.event.label.name == 'run-on-gpu')
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: |
          setting() { git config --file ci/perfgate.ini --get-all "perfgate.$1"; }
          PERFGATE_DEVICE=cuda bash -eo pipefail -c "$(setting build)" ||
            { mkdir -p perfgate-out && echo '**Error:** the build failed' >perfgate-out/summary.md; exit 2; }
          "$({ setting program || echo perfgate; } | tail -n 1)" pre-merge --no-build --device cuda --base "${BASE_COMMIT:-origin/$GITHUB_BASE_REF}"
        env: # The tool cache outlasts the job. `build` can install LibTorch in the second folder.
          PERFGATE_CACHE_DIR: ${{ env.FROM_FORK == 'false' && runner.tool_cache || runner.temp }}/perfgate
          CI_DEPS_DIR: ${{ env.FROM_FORK == 'false' && runner.tool_cache || runner.temp }}/perfgate-deps
      - if: ${{ !cancelled() }}
        run: cat perfgate-out/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v7
        with:
          name: pre-merge-gpu
          path: perfgate-out
          overwrite: true

  # GitHub counts a skipped job as passed, so `gpu` itself would let an unapproved fork through.
  gpu-verdict:
    needs: gpu
    if: ${{ always() && github.event_name != 'push' }}
    runs-on: ubuntu-latest
    steps:
      - env:
          RESULT: ${{ needs.gpu.result }}
        run: |
          [[ $RESULT != skipped ]] || echo "A maintainer must add the label run-on-gpu."
          [[ $RESULT == success ]]
