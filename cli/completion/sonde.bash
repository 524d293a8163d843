# shellcheck shell=bash
# Completion for bash. `sonde complete` knows the commands and options: see cli/complete.c.

_sonde() {
	# shellcheck disable=SC2034 # _init_completion sets them all
	local cur prev words cword
	local answer kind number typed

	_init_completion -n := || return
	cur=${cur#[\"\']}
	mapfile -t answer < <("${1/#\~\//$HOME/}" complete -- "${words[@]:1:cword-1}" "$cur" 2>/dev/null)
	read -r kind number <<<"${answer[0]-}"

	if [[ $kind == command ]]; then
		# COMP_WORDS is split at colons too, so count in it how far those words reach.
		local offset=0 before
		printf -v before %s "${words[@]:0:number+1}"
		while [[ $before ]]; do before=${before:${#COMP_WORDS[offset++]}}; done
		_command_offset "$offset"
		return
	fi

	typed=$cur
	cur=${cur:number}
	case $kind in
	words)
		answer=("${answer[@]:1}")
		COMPREPLY=("${answer[@]%%$'\t'*}")
		;;
	files) _filedir ;;
	pids) _pids ;;
	users) mapfile -t COMPREPLY < <(compgen -u -- "$cur") ;;
	esac
	# Readline replaces only $2: what follows the last colon, equals sign or opening quote.
	COMPREPLY=("${COMPREPLY[@]/#/"${typed:0:number}"}")
	COMPREPLY=("${COMPREPLY[@]#"${typed%"$2"}"}")
}

complete -F _sonde sonde
