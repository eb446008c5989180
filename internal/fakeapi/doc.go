// Package fakeapi is an API server in memory, and objects as controllers and kubelets leave them, for tests of timers
// and of the order of events, and for examples. It uses no socket, so it works under testing/synctest.
// It runs no controller: a test writes every status itself.
package fakeapi
