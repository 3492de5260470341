/* Finds out whether each interface's driver gives transmit stamps, and addresses no other host. */
#ifndef DRIVER_PROBE_H
#define DRIVER_PROBE_H

/* Calls `report` for each interface but loopback that is running and has an address or a card. */
void driver_probe_each(void (*report)(char *finding));

#endif
