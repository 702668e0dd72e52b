// Package integration tests Warrener with other programs: a browser, messaging frameworks,
// the examples' interpreters and the tools that check deployments.
//
// It is a module of its own, so that Warrener's go.mod does not list what only these tests need.
// Run it with `make test-integration`, which finds or installs those programs.
package integration
