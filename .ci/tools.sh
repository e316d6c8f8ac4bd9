# Installs the real programs that the slower tests drive, and puts them on PATH. Source it from bash, on Debian or Ubuntu.
tools="${XDG_CACHE_HOME:-$HOME/.cache}/goalward-tools"
mkdir -p "$tools"
export PATH="$tools/bin:$tools/node_modules/.bin:$PATH"

# from_apt PROGRAM PACKAGE...
from_apt() {
  command -v "$1" >/dev/null && return
  local sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  [ -n "${apt_updated:-}" ] || { $sudo apt-get update -qq && apt_updated=1; }
  $sudo apt-get install -qq -y --no-install-recommends "${@:2}" >/dev/null
}

# from_npm PROGRAM PACKAGE...
from_npm() {
  [ -e "$tools/node_modules/.bin/$1" ] || npm install --silent --no-audit --no-fund --prefix "$tools" "${@:2}"
}

# from_conda PROGRAM PACKAGE...
from_conda() {
  command -v "$1" >/dev/null && return
  micromamba create -q -y -p "$tools/conda/$1" -c conda-forge "${@:2}" >/dev/null
  mkdir -p "$tools/bin" && ln -sf "$tools/conda/$1/bin/$1" "$tools/bin/"
}

from_npm claude @anthropic-ai/claude-code
from_npm codex @openai/codex
from_npm gemini @google/gemini-cli
from_npm copilot @github/copilot
from_npm opencode opencode-ai
from_npm grok @xai-official/grok
from_npm jest jest
from_npm vitest vitest
from_npm mocha mocha
from_npm tape tape
from_apt git-lfs git-lfs
from_apt git-crypt git-crypt
from_apt bwrap bubblewrap
from_apt tmux tmux
from_apt gh gh
from_apt chromium chromium
from_apt rspec ruby-rspec ruby-minitest ruby-test-unit rake bundler
from_apt phpunit phpunit php-xml php-mbstring composer
from_apt cmake cmake make gcc libc6-dev
from_conda go go-nocgo
from_conda cargo rust
from_conda temporal temporalio-cli
from_apt ssh openssh-client
from_apt /usr/sbin/sshd openssh-server
from_apt /usr/sbin/ip iproute2
compgen -G "/usr/lib/postgresql/*/bin/initdb" >/dev/null || from_apt postgresql-server postgresql
