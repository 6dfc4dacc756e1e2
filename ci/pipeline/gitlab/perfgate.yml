# Include this from .gitlab-ci.yml, and set the runners' tags:
#
#   include:
#     - local: ci/pipeline/gitlab/perfgate.yml
#   workflow:
#     rules:
#       - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS
#         when: never
#       - when: always
#
# The pre-merge jobs need only ci/perfgate.ini, and the others the scripts in ci/pipeline too.
#
# Without `workflow`, your jobs that have no `rules` run in a second pipeline, and only one of the
# two decides the merge.

variables:
  BASELINE_TIER:
    description: To update the perf baselines of this branch, the cases to record
    value: none
    options: [none, pre-merge, nightly, all]
  BASELINE_REASON:
    description: Why worse values are acceptable. Without it, they are refused.
    value: ""
  BASELINE_FILTER:
    description: The tests to record, as a GoogleTest pattern
    value: ""

# Keeps reference builds between jobs, and gives `build` a folder for LibTorch that outlasts them.
# Later jobs run what is kept there, so a fork's job keeps no build, and has another folder.
.perfgate-keep:
  variables:
    KEPT_FOR: project
    PERFGATE_CACHE_DIR: $CI_PROJECT_DIR/.perfgate-cache
    CI_DEPS_DIR: $CI_BUILDS_DIR/perfgate-deps-$CI_PROJECT_ID-$KEPT_FOR
  cache:
    key: perfgate-$DEVICE-$KEPT_FOR
    paths: [.perfgate-cache/]
    when: always

.perfgate-pre-merge:
  extends: .perfgate-keep
  stage: test
  needs: []
  interruptible: true
  timeout: 2h
  rules:
    - if: $CI_PIPELINE_SOURCE != "merge_request_event"
      when: never
    - if: $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
    - if: $CI_MERGE_REQUEST_EVENT_TYPE == "merge_train"
    # A fork's code waits for a member to start it, and blocks the merge until then.
    - when: manual
      allow_failure: false
      variables:
        KEPT_FOR: forks
        PERFGATE_CACHE_DIR: $CI_PROJECT_DIR/.perfgate-unkept
  variables:
    GIT_DEPTH: "0"
  # GitLab keeps protected refs' caches from all others, unless `unprotect` is set. No job on a
  # protected ref reads this one.
  cache:
    key: perfgate-pre-merge-$DEVICE-$KEPT_FOR
    unprotect: true
  script:
    # The first is set only where the pipeline runs on the merged result, and neither on a branch.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-$CI_COMMIT_SHA}}
    - |
      setting() { git config --file ci/perfgate.ini --get-all "perfgate.$1"; }
      PERFGATE_DEVICE=$DEVICE bash -eo pipefail -c "$(setting build)" ||
        { mkdir -p perfgate-out && echo '**Error:** the build failed' >perfgate-out/summary.md; exit 2; }
      "$({ setting program || echo perfgate; } | tail -n 1)" pre-merge --no-build --device "$DEVICE" --base "$base"
  artifacts:
    when: always
    paths: [perfgate-out/]
    reports:
      junit: perfgate-out/junit.xml

perfgate-cpu:
  extends: .perfgate-pre-merge
  tags: [cpu]
  variables:
    DEVICE: cpu
  artifacts:
    expose_as: perfgate on the CPU

perfgate-gpu:
  extends: .perfgate-pre-merge
  tags: [gpu]
  variables:
    DEVICE: cuda
  artifacts:
    expose_as: perfgate on the GPU

# Gates the default branch against itself, to save the builds that merge requests will need. It only
# writes the cache, since it must not run what a merge request has put there.
perfgate-builds:
  extends: .perfgate-pre-merge
  allow_failure: true
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  parallel:
    matrix:
      - { RUNNER: gpu, DEVICE: cuda }
      - { RUNNER: cpu, DEVICE: cpu }
  tags: [$RUNNER]
  cache:
    policy: push

perfgate-nightly-shard:
  extends: .perfgate-keep
  stage: test
  needs: []
  tags: [gpu]
  timeout: 6h
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  variables:
    DEVICE: cuda
  parallel: 4
  script:
    - >-
      ci/pipeline/nightly-shard --device "$DEVICE" --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL"
      --out perfgate-shards
  artifacts:
    when: always
    paths: [perfgate-shards/]

# HISTORY_TOKEN is a masked and protected project access token with write_repository, whose scope is
# this environment. Without it, history.html has only what this clone has kept.
perfgate-nightly-merge:
  environment:
    name: perfgate-history
    action: access
  stage: test
  needs: [perfgate-nightly-shard]
  tags: [cpu]
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always
  script:
    - env -u HISTORY_TOKEN ci/pipeline/nightly-merge perfgate-shards
  after_script:
    - |
      if [ -n "$HISTORY_TOKEN" ] && [ -f perfgate-out/history.html ]; then
        program=$(git config --file ci/perfgate.ini perfgate.program || echo perfgate)
        "$program" history add perfgate-out/results.json \
          --remote "$CI_SERVER_PROTOCOL://perfgate:$HISTORY_TOKEN@${CI_PROJECT_URL#*://}.git"
        "$program" history --html perfgate-out/history.html
      fi
  artifacts:
    when: always
    paths: [perfgate-out/]
    reports:
      junit: perfgate-out/junit.xml

perfgate-record:
  extends: .perfgate-keep
  stage: test
  needs: []
  timeout: 6h
  rules:
    - if: $CI_PIPELINE_SOURCE == "web" && $BASELINE_TIER != "none"
  parallel:
    matrix: # One runner of each class.
      - { RUNNER: gpu, DEVICE: cuda }
      - { RUNNER: cpu, DEVICE: cpu }
  tags: [$RUNNER]
  script:
    - >-
      ci/pipeline/update-baselines --device "$DEVICE" --tier "$BASELINE_TIER"
      --reason "$BASELINE_REASON" --filter "$BASELINE_FILTER"
      --out "perfgate-recordings/$RUNNER-$DEVICE"
  artifacts:
    when: always
    paths: [perfgate-recordings/]

perfgate-propose:
  stage: test
  needs: [perfgate-record]
  tags: [cpu]
  rules:
    - if: $CI_PIPELINE_SOURCE == "web" && $BASELINE_TIER != "none"
      when: always
  script:
    - ci/pipeline/propose-baselines perfgate-recordings
  artifacts:
    when: always
    paths: [perfgate-out/]

# The only job that can write to a branch. BASELINE_TOKEN is a project access token with write_repository, kept
# as a masked and protected variable whose scope is this environment. Where there is none, as on an
# unprotected branch, take the patch from the artifacts of perfgate-propose.
perfgate-merge-request:
  stage: test
  needs: [perfgate-propose]
  tags: [cpu]
  environment:
    name: perfgate-baselines
    action: access
  rules:
    - if: $CI_PIPELINE_SOURCE == "web" && $BASELINE_TIER != "none" && $CI_COMMIT_REF_PROTECTED == "true"
      when: always
  script:
    - |
      if [ -f perfgate-out/baselines.patch ]; then
        remote="$CI_SERVER_PROTOCOL://perfgate:${BASELINE_TOKEN:?}@${CI_PROJECT_URL#*://}.git"
        ci/pipeline/push-proposal perfgate-out/baselines.patch \
          --branch "baselines/$CI_JOB_ID" --remote "$remote" -- \
          -o merge_request.create -o "merge_request.target=$CI_COMMIT_REF_NAME" \
          -o "merge_request.description=The summary is among the artifacts of $CI_PIPELINE_URL"
      fi
