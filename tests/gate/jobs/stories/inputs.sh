# A commit that changes only a file which the step reads is judged like any other.
source "${0%/*}/../project.sh" "$@"

# The work is the product of a tracked file, a helper's answer, a file that a variable names, and a
# download that git ignores.
mkdir data
echo 1 | tee data/model data/named >data/download
echo 'echo 1' >data/helper
echo /data/download >>.gitignore
cat >>src/my_perf <<'END'
set -e
work=$(($(sh data/helper) * $(<"$NAMED")))
export WORK=$work FACTORS='data/model data/download' PLUGIN=build/libplug.so
END
# Any library will do for a plugin that the build makes.
printf 'touch build/CMakeCache.txt; cp %q build/libplug.so\n' \
  "$(ldd "$cases" | awk '/libz\.so/ { print $3; exit }')" >>build.sh
# This build takes its sources from wherever the service says that the workspace is.
sed -i 's|cat src/|cat "$WORKSPACE"/src/|' build.sh
export WORKSPACE=$PWD NAMED=$PWD/data/named
commit 'Read files'
good=$(git rev-parse HEAD)

git switch --quiet --create slower
gate 0 --no-patch
for change in 'data/model 10' 'data/helper echo 10' 'data/named 10'; do
  echo "${change#* }" >"${change%% *}"
  exits 1 build/perfgate compare main build/my_perf --device cpu --without stacks
  log_has 'time regressed'
  [[ $change != data/model* ]] || log_has 'cause: the file data/model has changed'
  git checkout --quiet data
done

rm -rf "$PERFGATE_CACHE_DIR"
edit my_perf COPIES=1
gate 1 --no-patch
summary_has 'aten::clone'

git reset --quiet --hard main
commit 'Harmless'
echo 10 >data/model
commit 'A larger model'
exits 0 build/perfgate bisect "$good" HEAD --device cpu --threshold 200% --filter Story.Step --without stacks
log_has "changed in $(git rev-parse HEAD)" 'the file data/model has changed'

# A commit's checkout has no form of its own for a download, so stored times judge that.
git switch --quiet main
edit my_perf THRESHOLD=30
record --tier pre-merge
git switch --quiet --create downloads
echo 10 >data/download
gate 1 --no-patch
summary_has 'data/download has changed' 'cannot be given an earlier form'
