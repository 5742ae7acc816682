#!/bin/sh
# A bridge to a machine that is wherever it was last sent, which joints.json keeps. Put your own calls in each case.
fault=null
while read -r request; do
  case $request in
    *'"move"'*) echo "$request" | sed 's/.*\(\[[^][]*\]\)\]}$/\1/' >joints.json ;;
    *'"close"'*) ;;
    *'"open"'*) ;;
    *'"stop"'*) ;;
  esac
  echo "{\"joints\": $(cat joints.json), \"moving\": false, \"fault\": $fault}"
done
# The input has ended, perhaps because the tool was killed. Stop the machine here.
