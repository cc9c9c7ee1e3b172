# Bash completion for sigpiped and sigpiped-ctl. It reads their --help, and asks for the streams.
# shellcheck shell=bash

# Offers those of the lines of standard input that begin with $1.
_sigpipe_offer() {
    local choice

    while IFS= read -r choice; do
        [[ $choice != "$1"* ]] || COMPREPLY+=("$choice")
    done
}

_sigpipe_offer_files() {
    compopt -o filenames 2>/dev/null
    _sigpipe_offer "$1" < <(compgen -f -- "$1")
}

# _sigpipe_syntax HELP FLAG: what the flag takes, such as "N|auto". Nothing for a switch.
_sigpipe_syntax() {
    awk -v flag="$2" 'index($0, "  " flag " ") == 1 && substr($0, length(flag) + 4, 1) != " " {
        print $2; exit }' <<<"$1"
}

# _sigpipe_offer_value SYNTAX TYPED: lower case is a choice, and upper case a placeholder.
_sigpipe_offer_value() {
    _sigpipe_offer "$2" < <(tr '|' '\n' <<<"$1" | sed -nE 's/^([a-z][a-z0-9-]*:?)([A-Z].*)?$/\1/p')
    [[ ! $1 =~ FILE|DIR|TABLE ]] || _sigpipe_offer_files "$2"
}

# _sigpipe_offer_setting PROGRAM WORD: every key is also a flag of `process`.
_sigpipe_offer_setting() {
    local help key=${2%%=*}

    help=$("$1" process --help-all 2>/dev/null | sed -n '/^The .*:$/,$p')
    if [[ $2 == *=* ]]; then
        _sigpipe_offer_value "$(_sigpipe_syntax "$help" "--${key//_/-}")" "${2#*=}"
    else
        _sigpipe_offer "$2" < <(sed -nE 's/^  --([a-z-]+) .*/\1=/p' <<<"$help" | tr - _)
    fi
}

# _sigpipe_operand USAGE INDEX: the operand's placeholder. Those before "..." repeat.
_sigpipe_operand() {
    local usage=${1%"[FLAG]..."} names repeated=1

    [[ ! $usage =~ \[[A-Z]+\ [A-Z]+\]\.\.\. ]] || repeated=2
    read -ra names <<<"${usage//[][]/}"
    if (($2 < ${#names[@]})); then
        echo "${names[$2]}"
    elif [[ $usage == *...* ]]; then
        echo "${names[${#names[@]} - repeated + ($2 - ${#names[@]}) % repeated]}"
    fi
}

# _sigpipe_offer_operand PLACEHOLDER TYPED PROGRAM [FLAG]...
_sigpipe_offer_operand() {
    [[ $2 != *=* || $1 != NAME ]] || set -- KEY= "${@:2}"
    case $1 in
    '') ;;
    KEY=*) _sigpipe_offer_setting "$3" "$2" ;;
    STREAM* | INPUT* | PIPELINE* | NAME*)
        _sigpipe_offer "$2" < <(timeout 2 "${@:3}" metrics 2>/dev/null |
            sed -n 's/^sigpipe_slots{stream="\([^"]*\)".*/\1/p')
        ;;
    [[:lower:]]*) _sigpipe_offer_value "$1" "$2" ;;
    *) _sigpipe_offer_files "$2" ;;
    esac
}

_sigpipe() {
    local line=${COMP_LINE:0:COMP_POINT} words typed='' word help command='' syntax='' operands=0
    local place=()

    # Not COMP_WORDS, which are also cut at "=" and ":".
    # shellcheck disable=SC2162 # a backslash does escape
    read -a words <<<"$line"
    if [[ $line != *[^\\]' ' ]]; then
        typed=${words[-1]}
        unset 'words[-1]'
    fi
    local program=${words[0]/#\~/$HOME}

    help=$("$program" --help 2>/dev/null)
    for word in "${words[@]:1}"; do
        if [[ ${place[*]} == --runtime-dir ]]; then
            place+=("$word") syntax=''
        elif [[ $word == --runtime-dir ]]; then
            place=("$word") syntax=DIR
        elif [[ $syntax ]]; then
            syntax=''
        elif [[ $word == --* ]]; then
            syntax=$(_sigpipe_syntax "$help" "$word")
        elif [[ $command || $program != *-ctl ]]; then
            operands=$((operands + 1))
        else
            command=$word
            help=$("$program" "$command" --help-all 2>/dev/null)
        fi
    done

    COMPREPLY=()
    if [[ $syntax == STREAM ]]; then
        _sigpipe_offer_operand STREAM "$typed" "$program" "${place[@]}"
    elif [[ $syntax ]]; then
        _sigpipe_offer_value "$syntax" "$typed"
    elif [[ $typed == --*=* ]]; then
        _sigpipe_offer_value "$(_sigpipe_syntax "$help" "${typed%%=*}")" "${typed#*=}"
    elif [[ $typed == -* || $program != *-ctl ]]; then
        _sigpipe_offer "$typed" < <(grep -oE '(^  |\[)--[a-z-]+' <<<"$help [--help [--version" |
            tr -d ' [' | sort -u)
    elif [[ ! $command ]]; then
        _sigpipe_offer "$typed" < <(sed -nE 's/^  ([a-z][a-z-]*) .*/\1/p' <<<"$help")
    else
        word=$(sed -n "1s/^usage: [^ ]* [^ ]* //p" <<<"$help")
        _sigpipe_offer_operand "$(_sigpipe_operand "$word" $operands)" "$typed" "$program" "${place[@]}"
    fi
    [[ ${COMPREPLY[*]} != *[=:] ]] || compopt -o nospace 2>/dev/null
    return 0
}

complete -F _sigpipe sigpiped sigpiped-ctl
