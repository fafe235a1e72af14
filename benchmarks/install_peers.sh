#!/usr/bin/env bash
# Installs each peer in an environment of its own, under the given folder. Needs micromamba, for Node.js.
set -euo pipefail
mkdir -p "${1:?usage: install_peers.sh FOLDER}"
cd "$1"
for peer in pydantic-evals==2.85.0 deepeval==4.3.1 inspect-ai==0.3.299; do
  python3 -m venv "${peer%==*}"
  "${peer%==*}/bin/pip" install --quiet "$peer" aiohttp openai
done
micromamba create --yes --quiet --prefix "$PWD/node" --channel conda-forge 'nodejs>=22.22'
PATH="$PWD/node/bin:$PATH" npm install --silent --prefix promptfoo promptfoo@0.126.0
