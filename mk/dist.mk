PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64

.PHONY: dist test-dist

# Archives and Debian packages, in dist/. For example: make dist PLATFORMS=linux/amd64
dist:
	rm -rf dist
	deploy/dist.sh '$(VERSION)' dist $(PLATFORMS)

# Runs the main job from the archive, the .deb and `go install` of the last commit. Needs Linux.
test-dist: dist
	go test -count=1 -tags dist -timeout=20m -run '^TestPackage' ./integration
