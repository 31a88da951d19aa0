#!/usr/bin/env bash
# Runs the script $1 as root on what looks like a new machine: a network with only loopback, a software TPM at $TPM, a
# certificate for quoth.example.com, and system folders whose changes vanish. Every process ends with the script.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
[ "$(id -u)" = 0 ] || exec sudo "$0" "$@"
# The limit only ends a run that hangs, so it leaves room for a loaded machine.
[ $$ = 1 ] || exec timeout --signal KILL 15m unshare --net --mount --pid --fork --mount-proc --kill-child "$0" "$@"

script=$(cat "$1")
mount -t tmpfs -o mode=755 none /run
for folder in /etc /usr/local /usr/sbin /var/lib; do
  mkdir -p "/run/layers$folder"/{upper,work}
  mount -t overlay -o "lowerdir=$folder,upperdir=/run/layers$folder/upper,workdir=/run/layers$folder/work" none "$folder"
done
ln -sf "$here/systemctl.py" /usr/local/bin/systemctl
# Where the package would have put it. A system without apt has its own.
haproxy=$here/../../.tools/haproxy/usr/sbin/haproxy
! command -v dpkg-query >/dev/null || install "$haproxy" /usr/sbin/
export PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin HOME=/run/home
unset "${!QUOTH_@}" "${!XDG_@}" {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
ip link set lo up
echo '127.0.0.1 localhost quoth.example.com' >/etc/hosts
mkdir -p /run/tpm/ca "$HOME"

cd /run/tpm
printf '%s\n' create_certs_tool=swtpm_localca create_certs_tool_config=ca.conf create_certs_tool_options=/dev/null >setup.conf
printf '%s\n' statedir=ca signingkey=ca/key.pem issuercert=ca/issuercert.pem certserial=ca/serial >ca.conf
swtpm_setup --tpm2 --tpmstate . --config setup.conf --create-ek-cert --pcr-banks sha256 >/run/journal
swtpm socket --tpm2 --tpmstate dir=/run/tpm --flags not-need-init,startup-clear --daemon \
  --server type=tcp,port=2321 --ctrl type=tcp,port=2322
export TPM=swtpm:host=127.0.0.1,port=2321
# Firmware would have measured the boot.
for pcr in 0 2 4 7 9; do
  tpm2 pcrextend --tcti "$TPM" "$pcr:sha256=$(sha256sum <<<$pcr | cut -c -64)"
done

cd "$HOME"
cat /run/tpm/ca/{swtpm-localca-rootca-cert,issuercert}.pem >makers.pem
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=quoth.example.com \
  -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:quoth.example.com \
  -keyout privkey.pem -out fullchain.pem 2>>/run/journal
export SSL_CERT_FILE=$HOME/fullchain.pem CURL_CA_BUNDLE=$HOME/fullchain.pem
ln -s "$here/../.." quoth

bash -euxo pipefail -c "$script" || { cat /run/journal >&2; exit 1; }
