#!/bin/sh
# Builds a static binary and an archive for each platform, a .deb for each Linux one, and SHA256SUMS.
# Usage, from the checkout's root: deploy/dist.sh VERSION DIR OS/ARCH...
set -eu
umask 022

if [ $# -lt 3 ]; then
	echo "usage: $0 VERSION DIR OS/ARCH..." >&2
	exit 2
fi
version=$1 out=$2
shift 2
case "$*" in *linux/*)
	if ! command -v dpkg-deb >/dev/null; then
		echo "$0: the .deb needs dpkg-deb: install dpkg, or leave Linux out of PLATFORMS" >&2
		exit 2
	fi
esac

# A Debian version starts with a digit, and ~ sorts before a release:
# v1.2.0-rc1 is 1.2.0~rc1, v1.2.0-3-gabc is 1.2.0+3+gabc, and an untagged abc is 0~abc.
deb_version=$(echo "$version" | sed -E 's/^v([0-9])/\1/; /^[0-9]+\./!s/^/0~/; s/-(alpha|beta|rc)/~\1/; s/[^A-Za-z0-9.+~]/+/g')

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

# put MODE FILE TARGET
put() {
	mkdir -p "$(dirname "$3")"
	install -m "$1" "$2" "$3"
}

# put_manual DIR: the layout is the checkout's, so that the links between pages work.
put_manual() {
	for file in LICENSE ./*.md docs/*.md docs/*.png examples/cachesync.yaml deploy/prometheus/alerts.yml deploy/grafana/dashboard.json; do
		[ ! -f "$file" ] || put 644 "$file" "$1/$file"
	done
}

# build_deb BINARY ARCH
build_deb() {
	root=$stage/deb-$2
	put 755 "$1" "$root/usr/bin/cachesync"
	put 644 deploy/debian/cachesync.service "$root/lib/systemd/system/cachesync.service"
	put 640 examples/cachesync.yaml "$root/etc/cachesync/cachesync.yaml"
	put 640 deploy/debian/environment "$root/etc/cachesync/environment"
	put 644 LICENSE "$root/usr/share/doc/cachesync/copyright"
	put_manual "$root/usr/share/doc/cachesync"
	size=$(du -sk "$root" | cut -f1)
	for script in postinst prerm postrm; do
		put 755 "deploy/debian/$script" "$root/DEBIAN/$script"
	done
	sed "s/@VERSION@/$deb_version/; s/@ARCH@/$2/; s/@SIZE@/$size/" deploy/debian/control >"$root/DEBIAN/control"
	(cd "$root" && find etc -type f | sort | sed 's|^|/|') >"$root/DEBIAN/conffiles"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$stage/out/cachesync_${deb_version}_$2.deb" >/dev/null
}

mkdir -p "$stage/out" "$out"
for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=cachesync_${deb_version}_${os}_$arch
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags "-s -w -X main.version=$version" -o "$stage/$name/cachesync" ./cmd/cachesync
	put_manual "$stage/$name"
	tar -C "$stage" --owner=0 --group=0 -czf "$stage/out/$name.tar.gz" "$name"
	[ "$os" != linux ] || build_deb "$stage/$name/cachesync" "$arch"
done

checksum=$(command -v sha256sum || echo shasum -a 256)
(cd "$stage/out" && $checksum cachesync_* >SHA256SUMS && cat SHA256SUMS)
mv "$stage"/out/* "$out"
