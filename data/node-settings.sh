#!/bin/sh
# Prints NAME=value for each NAME=KIND given, from this node's ports and interfaces.
# A setting that the user has made is left out, and so is one that this node has no use for.
class=${BUILDHPC_SYSROOT:-}/sys/class infiniband='' roce='' links='' bridges=''
says() { [ -r "$1" ] && { read -r line <"$1" || :; } 2>/dev/null && [ "${line##* }" = "$2" ]; }
for port in "$class"/infiniband/*/ports/*; do
    adapter=${port%/ports/*} && name=${adapter##*/}:${port##*/}
    says "$port/state" ACTIVE || continue
    if says "$port/link_layer" InfiniBand; then infiniband=$infiniband,$name; else roce=$roce,$name; fi
done
for link in "$class"/net/*; do
    case ${link##*/} in
    docker* | br-???????????? | virbr* | podman* | cni* | lx[cd]br*) bridges=$bridges,${link##*/} ;;
    lo | veth*) ;;
    *) if says "$link/operstate" up; then links=$links,${link##*/}; fi ;;
    esac
done
# With no other interface, Open MPI 5 needs the bridge to start at all.
[ -n "$links" ] || bridges=''
ucx_tcp=${bridges:+$links} && ucx_rdma=${infiniband:-${bridges:+$roce$links}}
# Slurm copies a login node's variables into its jobs, where these devices may not exist.
if [ -z "${SLURMD_NODENAME:-}" ] && command -v sbatch >/dev/null; then infiniband='' ucx_tcp='' ucx_rdma=''; fi
for wanted; do
    name=${wanted%%=*}
    case ${wanted#*=} in
    infiniband) value=$infiniband ;;
    ucx-rdma) value=$ucx_rdma ;;
    ucx-tcp) value=$ucx_tcp ;;
    bridges) value=$bridges ;;
    bridges-and-loopback) value=${bridges:+lo$bridges} ;;
    *) value=${wanted#*=} ;;
    esac
    case $value in '' | *[!A-Za-z0-9_.:,-]*) continue ;; esac
    # Open MPI refuses a list of interfaces to include beside one to exclude.
    stem=${name%_??clude}
    env | grep -Eq "^$stem(_..clude)?=" ||
        grep -Eqs "^ *${stem#*_MCA_}(_..clude)? *=" ~/.openmpi/mca-params.conf ~/.prte/mca-params.conf ||
        echo "$name=${value#,}"
done
