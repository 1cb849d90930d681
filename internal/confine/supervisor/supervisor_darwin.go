package supervisor

import "errors"

// Supervisor does not exist on this system.
type Supervisor struct{}

// CanRead reports false.
func CanRead(bool) bool { return false }

// CarriesUDP reports false.
func CarriesUDP() bool { return false }

// Start fails.
func Start(Config) (*Supervisor, error) { return nil, errors.ErrUnsupported }

// Follow does nothing.
func (*Supervisor) Follow(Judge) {}

// Close does nothing.
func (*Supervisor) Close() {}

func listeners(protocol, uint16) ([]listener, error) { return nil, errors.ErrUnsupported }
