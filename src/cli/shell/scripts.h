#pragma once

#include <string_view>

// The completion scripts. They know no command or flag: each asks `muster __complete`, whose answer
// complete.h describes. None evaluates what it is told, since names are other users' text.
namespace muster::cli {

constexpr std::string_view kBashScript = R"script(# Completion of muster for bash.

# Sets words, the open quote if any, and how much of the last word readline keeps. COMP_WORDS would
# have their quotes, and be cut at each = and :.
_muster_split() {
  local line=${COMP_LINE:0:COMP_POINT} word='' began='' char i
  for ((i = 0; i < ${#line}; i++)); do
    char=${line:i:1}
    if [[ $char == "$quote" ]]; then
      quote=
    elif [[ $char == "\\" && $quote != "'" ]]; then
      word+=${line:(++i):1}
    elif [[ -z $quote && $char == [\"\'] ]]; then
      quote=$char
    elif [[ -z $quote && $char == [[:space:]] ]]; then
      [[ $began ]] && words+=("$word")
      word='' began='' kept=0
      continue
    else
      word+=$char
    fi
    began=yes
    ((i < ${#line} - ${#1})) && kept=${#word}
  done
  words+=("$word")
}

_muster_offer() {
  local text=$1 char i
  case $quote in
    "'") text=${1//"'"/"'\\''"} ;;
    '"')
      text=
      for ((i = 0; i < ${#1}; i++)); do
        char=${1:i:1}
        case $char in
          [\\\"\$\`]) text+="\\$char" ;;
          '!') text+='"\!"' ;;
          *) text+=$char ;;
        esac
      done
      ;;
    *) [[ $1 ]] && printf -v text %q "$1" ;;
  esac
  COMPREPLY+=("$text")
}

_muster_command() {
  local cut=1
  while [[ ${COMP_WORDS[cut]---} != -- ]]; do ((cut++)); done
  if declare -F _command_offset >/dev/null; then
    _command_offset $((cut + 1))
  elif ((COMP_CWORD == cut + 1)) && [[ $1 != */* ]]; then
    compopt -o filenames
    mapfile -t COMPREPLY < <(compgen -c -- "$1")
  else
    compopt -o default
  fi
}

_muster() {
  local words=() quote='' kept=0 answer line
  COMPREPLY=()
  _muster_split "$2"
  mapfile -t answer < <("${words[0]/#\~/$HOME}" __complete "${words[@]:1}" 2>/dev/null)
  case ${answer[0]-} in
    files) compopt -o default ;;
    directories) compopt -o dirnames ;;
    command) _muster_command "${words[-1]}" ;;
    words)
      for line in "${answer[@]:1}"; do
        line=${line%%$'\t'*}
        _muster_offer "${line:kept}"
      done
      ;;
  esac
}

complete -F _muster muster
)script";

constexpr std::string_view kZshScript = R"script(#compdef muster
# Completion of muster for zsh.

_muster() {
  local program=${(Q)words[1]} line
  local -a answer offers
  answer=("${(@f)$(${program/#\~/$HOME} __complete "${(@Q)words[2,CURRENT-1]}" "${(Q)PREFIX}" \
    2>/dev/null)}")
  case $answer[1] in
    files) compset -P 1 '--*='; _files ;;
    directories) compset -P 1 '--*='; _files -/ ;;
    command)
      local -i cut=$words[(i)--]
      shift $cut words
      (( CURRENT -= cut ))
      _normal
      ;;
    words)
      for line in "${(@)answer[2,-1]}"; do
        line=${${line//\\/\\\\}//:/\\:}
        offers+=("${line/$'\t'/:}")
      done
      _describe -V muster offers
      ;;
  esac
}

# From fpath this file is the body of the function; otherwise it has been sourced.
if [[ $funcstack[1] == _muster ]]; then
  _muster "$@"
else
  compdef _muster muster
fi
)script";

constexpr std::string_view kFishScript = R"script(# Completion of muster for fish.

function __muster_complete
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l word (string unescape -- "$typed")
    set -l program (string replace -r '^~' $HOME -- $words[1])
    command -q $program; or return
    set -l answer (command $program __complete $words[2..] "$word" 2>/dev/null)
    switch "$answer[1]"
        case files directories
            set -l flag (string match -r -- '^--[^=]*=' "$typed")
            set -l path (string replace -r -- '^--[^=]*=' '' "$typed")
            # For a command that it does not know, fish offers files.
            set -l paths (complete -C "__muster_path $path")
            test $answer[1] = directories; and set paths (string match -- '*/' $paths)
            string join \n -- "$flag"$paths
        case command
            set -l first (math (contains -i -- -- $words) + 1)
            complete -C (string join ' ' -- (string escape -- $words[$first..]) "$typed")
        case words
            string join \n -- $answer[2..]
    end
end

complete -c muster -f -k -a '(__muster_complete)'
)script";

}  // namespace muster::cli
