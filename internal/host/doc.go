// Package host is this machine: programs that must not outlive this process, locks that tell whether another run
// is alive, and the folders of the module under test. Processes and locks need a Unix system, and return errors elsewhere.
package host
