# Prints what one machine has and who is using it. Reads only. POSIX sh, fed on standard input.
LC_ALL=C
export LC_ALL
unset OMP_NUM_THREADS OMP_THREAD_LIMIT # nproc would report these.
PATH=$PATH:/opt/rocm/bin:/usr/lib/wsl/lib

has() { command -v "$1" >/dev/null 2>&1; }

# A wedged driver hangs its tools; the rest of the machine should still report.
bounded() { if has timeout; then timeout -k 1 8 "$@"; else "$@"; fi; }

section() {
    printf '@@%s %s\n%s\n' "$1" "$2" "$3"
}

nvidia() {
    fields=index,uuid,name,memory.total,memory.used,utilization.gpu,compute_mode,pstate
    listing=$(bounded nvidia-smi --query-gpu=$fields,mig.mode.current --format=csv 2>&1)
    status=$?
    if [ $status = 2 ]; then # A driver from before MIG does not know the last field.
        listing=$(bounded nvidia-smi --query-gpu=$fields --format=csv 2>&1)
        status=$?
    fi
    section nvidia-gpus $status "$listing"
    [ $status = 0 ] || return 0
    case $listing in *Enabled*)
        listing=$(bounded nvidia-smi -L 2>&1)
        section nvidia-list $? "$listing"
        ;;
    esac
    # Not process_name: it can hold a whole command line.
    listing=$(bounded nvidia-smi --query-compute-apps=gpu_uuid,pid,used_memory --format=csv 2>&1)
    section nvidia-apps $? "$listing"
    pids="$pids $(printf '%s\n' "$listing" | awk -F', *' '$2 ~ /^[0-9]+$/ { printf "%s ", $2 }')"
}

rocm() {
    listing=$(bounded rocm-smi --showproductname --showmeminfo vram --showuse --showpids --json 2>&1)
    section rocm $? "$listing"
    pids="$pids $(printf '%s\n' "$listing" | grep -o '"PID[0-9]*"' | tr -cs '0-9' ' ')"
}

probe() {
    pids=
    section nodetop-probe 0 "$(uname -n)"
    section cpus 0 "$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)"
    section load 0 "$(cat /proc/loadavg 2>/dev/null || sysctl -n vm.loadavg 2>/dev/null)"
    section memory 0 "$(grep -E '^Mem(Total|Available):' /proc/meminfo 2>/dev/null)"
    if has nvidia-smi; then nvidia; fi
    if has rocm-smi; then rocm; fi
    # Programs by name, never with their arguments: those on a GPU, over 1 GiB, or busy for a while.
    listing=$(bounded ps -A -o pid= -o user:64= -o pcpu= -o rss= -o etimes= -o comm= 2>&1)
    status=$?
    [ $status != 0 ] || listing=$(printf '%s\n' "$listing" |
        awk -v gpu=" $pids " 'index(gpu, " " $1 " ") || $4 >= 1048576 || ($3 >= 20 && $5 >= 5)')
    section processes $status "$listing"
    section end 0 ""
}

probe </dev/null
