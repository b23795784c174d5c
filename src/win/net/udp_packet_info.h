// Datagrams with packet info, which require WSASendMsg and WSARecvMsg. Loop thread only.
#ifndef GY_WIN_NET_UDP_PACKET_INFO_H
#define GY_WIN_NET_UDP_PACKET_INFO_H

#include "os/udp.h"

// Like WSASendTo. If `overlapped` is not NULL, `destination` must stay valid until completion.
BOOL gy_udp_send_with_packet_info(uv_udp_t* udp, const gy_outgoing_datagram_t* datagram,
                                  const struct sockaddr* destination, OVERLAPPED* overlapped);

// Like recvfrom, for a socket with packet info enabled. Stores the sender and the packet info in
// `datagram`.
int gy_udp_receive_with_packet_info(uv_udp_t* udp, char* data, int capacity,
                                    gy_incoming_datagram_t* datagram);

// Frees the per-socket state of these functions if the socket is closed and no send is pending.
void gy_udp_release_packet_info(uv_udp_t* udp);

#endif
