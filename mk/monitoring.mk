.PHONY: test-browser

# Apart from `make test`, because a browser cannot be installed without root.
test-browser:
	go test -race -count=1 -tags browser -run '^TestStatusPageInABrowser$$' ./integration
