// cuBLAS's matrix products, computed naively. Matrices are column-major.
#include <cublas_v2.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "standin.h"

struct cublasContext {
    int device;
    CUstream stream = nullptr;
    bool is_destroyed = false;
};

namespace standin {

static size_t size_of(cudaDataType type) {
    return type == CUDA_R_64F ? 8 : type == CUDA_R_32F ? 4 : 2;
}

// The matrices of a batch as they are stored, before any transposition.
struct Matrices {
    const void* address;
    cudaDataType type;
    long long rows, columns, leading, stride;
    bool is_transposed;

    static Matrices of(const void* address, cudaDataType type, cublasOperation_t operation, int rows, int columns,
                       int leading, long long stride) {
        if (operation != CUBLAS_OP_N) std::swap(rows, columns);
        return {address, type, rows, columns, leading, stride, operation != CUBLAS_OP_N};
    }

    size_t bytes(int batch) const {
        if (!rows || !columns) return 0;
        return ((batch - 1) * stride + (columns - 1) * leading + rows) * size_of(type);
    }

    long long index(int item, int row, int column) const {
        return item * stride + (is_transposed ? column + row * leading : row + column * leading);
    }

    double load(const void* host, long long at) const {
        if (type == CUDA_R_64F) return ((const double*)host)[at];
        if (type == CUDA_R_32F) return ((const float*)host)[at];
        return (type == CUDA_R_16F ? from_half : from_bfloat)(((const uint16_t*)host)[at]);
    }

    void store(void* host, long long at, double value) const {
        if (type == CUDA_R_64F) ((double*)host)[at] = value;
        if (type == CUDA_R_32F) ((float*)host)[at] = value;
        if (size_of(type) == 2) ((uint16_t*)host)[at] = (type == CUDA_R_16F ? to_half : to_bfloat)(value);
    }
};

struct Product {
    int device, depth, batch;
    Matrices a, b, c;
    double alpha, beta;

    void* host(const Matrices& matrices) const {
        return resolve("cublasGemmEx", device, CUdeviceptr(matrices.address), matrices.bytes(batch));
    }

    bool operator()() const {
        void *left = host(a), *right = host(b), *out = host(c);
        for (int item = 0; item < batch; item++) {
            for (int column = 0; column < c.columns; column++) {
                for (int row = 0; row < c.rows; row++) {
                    double sum = 0;
                    for (int k = 0; k < depth; k++) {
                        sum += a.load(left, a.index(item, row, k)) * b.load(right, b.index(item, k, column));
                    }
                    // With a beta of 0, the output may start as anything.
                    long long at = c.index(item, row, column);
                    c.store(out, at, alpha * sum + (beta ? beta * c.load(out, at) : 0));
                }
            }
        }
        return true;
    }
};

// The rows of cublasGemmEx's table of types that are for real floats.
static bool is_supported(cublasComputeType_t compute, cudaDataType input, cudaDataType output) {
    bool is_short = input == CUDA_R_16F || input == CUDA_R_16BF;
    switch (compute) {
        case CUBLAS_COMPUTE_16F: return input == CUDA_R_16F && output == input;
        case CUBLAS_COMPUTE_32F:
        case CUBLAS_COMPUTE_32F_PEDANTIC:
            return (is_short && output == input) || ((is_short || input == CUDA_R_32F) && output == CUDA_R_32F);
        case CUBLAS_COMPUTE_32F_FAST_TF32: return input == CUDA_R_32F && output == input;
        case CUBLAS_COMPUTE_64F:
        case CUBLAS_COMPUTE_64F_PEDANTIC: return input == CUDA_R_64F && output == input;
        default: return false;
    }
}

// Alpha and beta have the type of the computation.
static double scale(cublasComputeType_t compute, const void* value) {
    if (compute == CUBLAS_COMPUTE_16F) return from_half(*(const uint16_t*)value);
    bool is_double = compute == CUBLAS_COMPUTE_64F || compute == CUBLAS_COMPUTE_64F_PEDANTIC;
    return is_double ? *(const double*)value : *(const float*)value;
}

static cublasContext& usable(cublasHandle_t handle, const char* what) {
    if (!handle || handle->is_destroyed) violation("%s: the handle is null or destroyed", what);
    if (handle->device != current_device()) {
        violation("%s: wrong device: the handle is of device %d, and the current context of device %d", what,
                  handle->device, current_device());
    }
    return *handle;
}

}  // namespace standin

using namespace standin;

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
    if (current_device() < 0) violation("cublasCreate: with no current context it would take device 0");
    if (sticky_error(current_device())) return CUBLAS_STATUS_NOT_INITIALIZED;
    *handle = new cublasContext{current_device()};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
    usable(handle, __func__).is_destroyed = true;
    cuCtxSynchronize();
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType which, int* value) {
    *value = which == MAJOR_VERSION ? CUBLAS_VER_MAJOR : which == MINOR_VERSION ? CUBLAS_VER_MINOR : CUBLAS_VER_PATCH;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    usable(handle, __func__).stream = stream;
    if (device_of(stream) != handle->device) violation("cublasSetStream: wrong device: the stream is another's");
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    usable(handle, __func__);
    int base = mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    return base <= CUBLAS_TF32_TENSOR_OP_MATH ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                                          int n, int k, const void* alpha, const void* a, cudaDataType type_a, int lda,
                                          long long stride_a, const void* b, cudaDataType type_b, int ldb,
                                          long long stride_b, const void* beta, void* c, cudaDataType type_c, int ldc,
                                          long long stride_c, int batch, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
    int device = usable(handle, "cublasGemmEx").device;
    if (std::min({m, n, k, batch}) < 0 || !alpha || !beta) return CUBLAS_STATUS_INVALID_VALUE;
    if (type_a != type_b || !is_supported(compute, type_a, type_c)) return CUBLAS_STATUS_NOT_SUPPORTED;
    Product product{device, k, batch,
                    Matrices::of(a, type_a, op_a, m, k, lda, stride_a),
                    Matrices::of(b, type_b, op_b, k, n, ldb, stride_b),
                    Matrices::of(c, type_c, CUBLAS_OP_N, m, n, ldc, stride_c),
                    scale(compute, alpha), scale(compute, beta)};
    for (const Matrices& matrices : {product.a, product.b, product.c}) {
        if (matrices.leading >= std::max(1ll, matrices.rows)) continue;
        note("cublasGemmEx: a leading dimension of %lld for %lld rows", matrices.leading, matrices.rows);
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    if (!m || !n || !batch) return CUBLAS_STATUS_SUCCESS;
    if (batch > 1 && stride_c < (long long)m * n) violation("cublasGemmEx: the outputs overlap");
    for (const Matrices& matrices : {product.a, product.b, product.c}) {
        if (size_t(matrices.address) % size_of(matrices.type)) violation("cublasGemmEx: a misaligned matrix");
        check_range("cublasGemmEx", device, CUdeviceptr(matrices.address), matrices.bytes(batch));
    }
    return enqueue(handle->stream, product) ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k,
                            const void* alpha, const void* a, cudaDataType type_a, int lda, const void* b,
                            cudaDataType type_b, int ldb, const void* beta, void* c, cudaDataType type_c, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    return cublasGemmStridedBatchedEx(handle, op_a, op_b, m, n, k, alpha, a, type_a, lda, 0, b, type_b, ldb, 0, beta, c,
                                      type_c, ldc, 0, 1, compute, algorithm);
}
