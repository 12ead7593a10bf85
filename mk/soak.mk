.PHONY: soak

# For example: make soak SOAK='-seed 7 -only refresh'
soak: build
	go build -o bin/soak ./soak
	CACHESYNC_BIN=bin/cachesync bin/soak $(SOAK)
