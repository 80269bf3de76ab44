//go:build !linux

package rabbitmq

import "net"

func newRawConn(tcp *net.TCPConn) net.Conn { return tcp }
