# Finds commits by memory and by time, past one that does not build, through a merge and after a kill.
source "${0%/*}/../project.sh" "$@"

bisect() { exits "$1" "$perfgate" bisect "${@:2}" --filter Story.Step --device cpu --threshold 200% --json "$sandbox/found.json"; }
found() { holds "$sandbox/found.json" "$@"; }
here() { git rev-parse HEAD; }

good=$(here)
commit 'Harmless'
harmless=$(here)
echo false >>build.sh
commit 'Break the build'
git checkout --quiet HEAD^ build.sh
commit 'Mend the build'
git switch --quiet --create topic
commit 'Prepare'
echo 'export COPIES=1' >>src/my_perf
commit $'Copy <b>\e[2J'
copy=$(here)
git switch --quiet main
git merge --quiet --no-ff --no-edit topic
merge=$(here)
echo 'edited' >>src/my_nightly

# The build of the mended commit kills the bisection, once.
echo "[ \"\$(git log -1 --format=%s)\" != 'Mend the build' ] || ! mkdir ${sandbox@Q}/killed || kill -9 \$PPID" >"$sandbox/hook"
BASH_ENV=$sandbox/hook bisect 137 "$good" main
bisect 0 "$good" main
log_has 'Resuming after' "changed in $copy: Copy <b>" "merged by $merge" 'peak_memory: 16 KiB -> 32 KiB' 'cause: +1 aten::clone'
lacks "$sandbox/log" $'\e'
lacks "$sandbox/log" "Building $good"
found "\"commit\": \"$copy\"" '"ratio": 2'
[[ $(here) == "$merge" && $(git status --porcelain) == ' M src/my_nightly' ]] || fail "the checkout was touched"
git checkout --quiet src

edit my_perf COPIES=2
bisect 0 "$harmless" main
found '"outcome": "spread"'
lacks "$sandbox/log" Resuming

before=$(here)
echo false >>build.sh
edit my_perf WORK=20
broken=$(here)
git checkout --quiet HEAD^ build.sh
commit 'Mend it again'
bisect 0 "$before" main
log_has 'Stepping over' "could not be measured: $broken" 'time: ' 'cause: Story::TestBody::{lambda} in tensor_story_cases'

bisect 3 "$good" "$harmless"
bisect 2 main "$good"
log_has 'give the good commit first'
bisect 2 "$before" "$broken"
log_has "the build of $broken failed"
bisect 2 no-such-branch main
bisect 2 "$good" main --metric speed
exits 2 "$perfgate" bisect "$good" main --json ci/perfgate.ini
holds ci/perfgate.ini '[perfgate]'
