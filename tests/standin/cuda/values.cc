// Streams that wait for a word in memory, and advice about the cache.
#include "standin.h"

CUresult cuStreamWaitValue64(CUstream stream, CUdeviceptr address, cuuint64_t value, unsigned flags) {
    const int device = standin::device_of(stream);
    if (address % sizeof value || flags != CU_STREAM_WAIT_VALUE_EQ) return CUDA_ERROR_INVALID_VALUE;
    standin::check_range(__func__, device, address, sizeof value);
    return standin::enqueue(stream, [=] {
        auto* word = static_cast<cuuint64_t*>(standin::resolve("a wait for a value", device, address, sizeof value));
        return __atomic_load_n(word, __ATOMIC_SEQ_CST) == value;
    });
}

CUresult cuStreamSetAttribute(CUstream stream, CUstreamAttrID attribute, const CUstreamAttrValue* value) {
    if (attribute != CU_STREAM_ATTRIBUTE_ACCESS_POLICY_WINDOW) return CUDA_ERROR_INVALID_VALUE;
    const CUaccessPolicyWindow& window = value->accessPolicyWindow;
    standin::check_range(__func__, standin::device_of(stream), CUdeviceptr(window.base_ptr), window.num_bytes);
    return CUDA_SUCCESS;
}
