.PHONY: chaos

# For example: make chaos CHAOS='-seed 7 -faults 50 -only cluster'
chaos: build
	go build -o bin/chaos ./chaos
	CACHESYNC_BIN=bin/cachesync bin/chaos $(CHAOS)
