// The pretended hardware, on which the driver and NVML must agree.
#pragma once

#include <cstdio>
#include <cstring>

#include "standin.h"

namespace standin {

constexpr const char* device_name = "Stand-in GPU";

inline size_t device_bytes() { return size_t(setting("STANDIN_MEMORY_MB", 1024)) << 20; }
inline int driver_version() { return setting("STANDIN_DRIVER_VERSION", 13000); }
inline bool has_peer_access() { return setting("STANDIN_PEER_ACCESS", 1); }
inline int pci_bus(int device) { return 0x10 + device; }

inline CUuuid uuid(int device) {
    CUuuid id;
    memset(id.bytes, 0x50 + device, sizeof id.bytes);
    return id;
}

struct UuidText {
    char text[41] = "GPU-";

    explicit UuidText(int device) {
        char* end = text + 4;
        for (int at = 0; at < 16; at++) {
            if (at == 4 || at == 6 || at == 8 || at == 10) *end++ = '-';
            end += snprintf(end, 3, "%02x", (unsigned char)uuid(device).bytes[at]);
        }
    }
};

}  // namespace standin
