#!/bin/sh
# Installs in each of the ways named (tarball, deb, git), and runs both jobs from there with an empty environment.
set -eu
project=$PWD scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
for way; do
  mkdir "$way" "$way-run"
  case $way in
    tarball) tar -C tarball --strip-components 1 -xf "$DIST"/*.tar.gz ;;
    deb) dpkg-deb --extract "$DIST"/*.deb unpacked && mv unpacked/usr/* deb ;;
    git) cargo install --quiet --locked --git "file://$project" --root git billhook ;;
  esac
  env -i -C "$way-run" PATH="$scratch/$way/bin" /bin/sh -ec '
    export BILLHOOK_SITE=testbed RIG="--rig sim:pile.json"
    while crane-exec gaze $RIG --logs 30 | cloud-crop | grasp-score | crane-exec grasp $RIG; do :; done >trial.jsonl
    trial-report trial.jsonl --check "clear_pct>=90"
    rollout prune --trees 2 --episodes 6 | trial-report --check "success_pct>=50"'
  [ "$way" = git ] || man -M "$way/share/man" 7 billhook | grep -q rig-sim
done
