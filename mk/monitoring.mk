.PHONY: test-monitoring

# The part of `make test` that covers the page, the metrics, the alert rules and the dashboard.
test-monitoring:
	go test -count=1 ./internal/status ./internal/ownlookups
	go test -count=1 -run '^TestMonitoring' ./integration
