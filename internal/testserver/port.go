package testserver

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
)

const (
	loopback = "127.0.0.1"
	// Ports and their Cluster bus ports stay below the range that the kernel gives to outgoing
	// connections, so none of those takes the port of a server that is restarting.
	firstPort        = 12000
	portCount        = 10000
	clusterBusOffset = 10000
)

// Port is a free loopback TCP port that no other user of this package, in any process, is given
// until Release. The reservation is a UDP socket with the same number.
type Port struct {
	Addr        string // "127.0.0.1:12345"
	Number      int
	reservation net.PacketConn
}

// ReservePort finds and reserves a port.
func ReservePort() (*Port, error) {
	for range 1000 {
		number := firstPort + rand.IntN(portCount)
		reservation, err := net.ListenPacket("udp4", loopbackAddr(number))
		if err != nil {
			continue
		}
		if isFree(number) && isFree(number+clusterBusOffset) {
			return &Port{Addr: loopbackAddr(number), Number: number, reservation: reservation}, nil
		}
		_ = reservation.Close()
	}
	return nil, errors.New("found no free port on " + loopback)
}

// Release lets others reserve the port.
func (p *Port) Release() { _ = p.reservation.Close() }

func loopbackAddr(port int) string { return net.JoinHostPort(loopback, strconv.Itoa(port)) }

func isFree(port int) bool {
	listener, err := net.Listen("tcp4", loopbackAddr(port))
	return err == nil && listener.Close() == nil
}
