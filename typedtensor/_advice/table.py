"""The documented names of PyTorch that we lack, in groups that share what to write instead.

`make generate` copies them into the manual, and a test holds them to the installed PyTorch.
"""

from typing import Final, NamedTuple


class Group(NamedTuple):
    """Names that are left out for one reason."""

    title: str
    advice: str
    # Separated by spaces, under the path of their module or class within the package.
    names: dict[str, str]


_PATHS: Final = {
    "F": "nn.functional",
    "Module": "nn.Module",
    "attention": "nn.attention",
    "checkpoint": "utils.checkpoint",
    "constraints": "distributions.constraints",
    "data": "utils.data",
    "module": "nn.modules.module",
    "parallel": "nn.parallel",
    "transforms": "distributions.transforms",
    "tools": "utils",
    "utils": "nn.utils",
}


def _group(title: str, advice: str, top: str = "", **places: str) -> Group:
    names = {"": top} | {_PATHS.get(place, place): each for place, each in places.items()}
    return Group(title, advice, {place: each for place, each in names.items() if each})


NO_AUTOCAST: Final = "use `with tt.mixed_precision():`, which needs no scaling of the loss"
TO_CONVERT: Final = "build the model with dtype=, or take a copy with nn.converted(model, dtype)"

_WOULD_MAKE_TYPES_FALSE: Final = (
    _group(
        "Changing a shape in place",
        "a tensor's shape never changes; assign the result of the plain op",
        Tensor="""as_strided_ resize_ resize_as_ set_ squeeze_ swapaxes_ swapdims_ t_ transpose_
        unsqueeze_""",
    ),
    _group("Changing a dtype in place", TO_CONVERT, Module="bfloat16 double half type"),
    _group(
        "Global defaults",
        "the default is tt.float32 on the CPU; pass dtype=, and device= or use with tt.device(...)",
        "set_default_device set_default_dtype set_default_tensor_type",
    ),
    _group(
        "Autocast",
        NO_AUTOCAST,
        "GradScaler get_autocast_dtype",
        Tensor="grad_dtype",
    ),
    _group(
        "Lazy layers",
        "use the plain layer, and give its sizes: mypy's error names those that the input needs",
        nn="""LazyBatchNorm1d LazyBatchNorm2d LazyBatchNorm3d LazyConv1d LazyConv2d LazyConv3d
        LazyConvTranspose1d LazyConvTranspose2d LazyConvTranspose3d LazyInstanceNorm1d
        LazyInstanceNorm2d LazyInstanceNorm3d LazyLinear UninitializedBuffer
        UninitializedParameter""",
        **{"nn.modules": "lazy", "nn.parameter": "UninitializedBuffer UninitializedParameter"},
    ),
)

_OTHER_TENSORS: Final = (
    _group(
        "Sparse tensors",
        "every tensor is dense; keep the indices and values, and use tt.index_add or tt.gather",
        """col_indices_copy crow_indices_copy hspmm indices_copy smm sparse sparse_bsc
        sparse_bsc_tensor sparse_bsr sparse_bsr_tensor sparse_compressed_tensor sparse_coo
        sparse_coo_tensor sparse_csc sparse_csc_tensor sparse_csr sparse_csr_tensor sspaddmm strided
        values_copy""",
        Tensor="""coalesce col_indices crow_indices dense_dim indices is_coalesced is_sparse_csr smm
        sparse_dim sparse_mask sparse_resize_ sparse_resize_and_clear_ sspaddmm to_dense to_mkldnn
        to_sparse to_sparse_bsc to_sparse_bsr to_sparse_coo to_sparse_csc to_sparse_csr values""",
    ),
    _group("Sparse gradients", "gradients are dense; use tt.optim.Adam", optim="SparseAdam"),
    _group(
        "Nested and masked tensors",
        "pad with nn.utils.rnn.pad_sequence, and keep a mask",
        "jagged masked nested",
        Tensor="to_padded_tensor",
    ),
    _group(
        "Quantized tensors",
        "train with tt.fake_quantize_per_tensor_affine, and quantize the file of tt.onnx.export",
        """ao dequantize qint32 qint8 quantization quantize_per_channel quantize_per_tensor
        quantize_per_tensor_dynamic quantized_batch_norm quantized_max_pool1d quantized_max_pool2d
        quint2x4 quint4x2 quint8""",
        Tensor="""dequantize int_repr q_per_channel_axis q_per_channel_scales
        q_per_channel_zero_points q_scale q_zero_point qscheme""",
        nn="intrinsic qat quantizable quantized",
    ),
    _group(
        "Rare dtypes",
        "use the next wider dtype: tt.uint8, tt.int8, tt.int64, tt.bfloat16 or tt.complex64",
        """bit bits16 bits1x8 bits2x4 bits4x2 bits8 chalf complex32 float4_e2m1fn_x2 float8_e4m3fn
        float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu int1 int2 int3 int4 int5 int6
        int7 uint1 uint16 uint2 uint3 uint32 uint4 uint5 uint6 uint64 uint7""",
        Tensor="chalf",
    ),
    _group(
        "Scaled products of 8-bit floats",
        "use tt.matmul or F.grouped_mm, and multiply by the scales",
        F="ScalingType SwizzleType scaled_grouped_mm scaled_mm",
    ),
    _group(
        "Storage",
        "x.numpy() shares a tensor's memory, and tt.from_numpy and tt.frombuffer share others'",
        "from_file is_storage storage",
        Tensor="const_data_ptr is_set_to storage storage_offset storage_type untyped_storage",
    ),
    _group(
        "Chosen strides",
        "use tt.empty_strided, or .permute or .as_strided on a tensor",
        "as_strided_scatter empty_permuted",
        Tensor="as_strided_scatter dim_order new_empty_strided",
    ),
    _group(
        "Hidden flags",
        "no tensor is marked as conjugated, negated, pinned or made in inference mode; take False",
        "is_conj is_inference",
        Tensor="is_conj is_inference is_neg is_pinned",
    ),
    _group(
        "Tensor subclasses and custom ops",
        "write a function of tensors, or a tt.autograd.Function",
        "library overrides",
        tools="cpp_extension",
        Tensor="as_subclass module_load",
        autograd="NestedIOFunction handle_torch_function has_torch_function is_tensor_like",
        F="""handle_torch_function has_torch_function has_torch_function_unary
        has_torch_function_variadic""",
    ),
)

_OTHER_SPELLINGS: Final = (
    _group(
        "Older linear algebra",
        "use tt.linalg's cholesky, multi_dot, eigh, lu_factor, lu_solve, qr, svd, solve_triangular",
        "chain_matmul cholesky lu lu_solve qr svd triangular_solve",
        Tensor="cholesky lu lu_solve qr svd triangular_solve",
    ),
    _group("A few eigenpairs", "use tt.linalg.eigh, and keep the columns that you need", "lobpcg"),
    _group("Layers' functions as methods", "use F.prelu", Tensor="prelu"),
    _group(
        "Ops on lists",
        "loop over the tensors, or pass foreach=False to the code that calls it",
        """_foreach_add _foreach_add_ _foreach_addcdiv_ _foreach_addcmul_ _foreach_copy_
        _foreach_div _foreach_div_ _foreach_lerp_ _foreach_maximum_ _foreach_mul _foreach_mul_
        _foreach_neg _foreach_norm _foreach_sign_ _foreach_sqrt _foreach_sub _foreach_sub_
        _foreach_zero_""",
    ),
    _group(
        "Older upsampling", "use F.interpolate", F="upsample upsample_bilinear upsample_nearest"
    ),
    _group("Older ranges", "use tt.arange, which stops before its end", "range"),
    _group("Older clipping", "use nn.utils.clip_grad_norm_", utils="clip_grad_norm"),
    _group(
        "Older hooks",
        "use register_full_backward_hook",
        Module="register_backward_hook",
        module="register_module_backward_hook",
    ),
    _group(
        "Hooks on registration",
        "go through model.named_modules() once it is built",
        module="""register_module_buffer_registration_hook register_module_module_registration_hook
        register_module_parameter_registration_hook""",
    ),
    _group(
        "Selective checkpointing, and its insides",
        "call tt.utils.checkpoint.checkpoint on the parts that are to run again",
        checkpoint="""CheckpointError CheckpointFunction CheckpointPolicy DefaultDeviceType
        GraphExecGroup SelectiveCheckpointContext check_backward_validity
        create_selective_checkpoint_contexts""",
    ),
    _group(
        "Other forms of attention",
        "use F.scaled_dot_product_attention with an attn_mask",
        attention="bias varlen",
    ),
    _group(
        "Hooks after accumulation",
        "use register_hook, which sees each gradient before it is added",
        Tensor="register_post_accumulate_grad_hook",
    ),
    _group(
        "Copying forms of views",
        "use the view, and then .clone()",
        """alias_copy as_strided_copy detach_copy diagonal_copy expand_copy permute_copy select_copy
        slice_copy split_copy split_with_sizes_copy squeeze_copy t_copy transpose_copy unbind_copy
        unfold_copy unsqueeze_copy view_as_complex_copy view_as_real_copy view_copy""",
    ),
    _group(
        "Inner forms of ops",
        "drop `unsafe_` or `native_` from the name",
        "native_channel_shuffle unsafe_chunk unsafe_split",
        Tensor="unsafe_chunk unsafe_split",
        F="native_channel_shuffle",
    ),
    _group(
        "Pooling with indices",
        "pass return_indices=True to the plain function",
        F="""adaptive_max_pool1d_with_indices adaptive_max_pool2d_with_indices
        adaptive_max_pool3d_with_indices fractional_max_pool2d_with_indices
        fractional_max_pool3d_with_indices max_pool1d_with_indices max_pool2d_with_indices
        max_pool3d_with_indices""",
    ),
    _group("Time-first convolution", "permute, and use F.conv1d", "conv_tbc", F="conv_tbc"),
    _group(
        "Rare optimizers",
        "use tt.optim.SGD with tt.optim.Ema, or tt.optim.RMSprop",
        optim="ASGD Rprop",
    ),
    _group("Averaged weights", "use tt.optim.Ema", optim="swa_utils"),
    _group("Pruning", "multiply by a mask in a nn.utils.parametrize module", utils="prune"),
    _group("Calls with other weights", "use tt.func.functional_call", utils="stateless"),
    _group("Gradients of convolutions", "use tt.autograd.grad", nn="grad"),
    _group(
        "Hooks on saved tensors",
        "use tt.utils.checkpoint to save memory, and register_hook to see gradients",
        autograd="graph",
    ),
    _group("TensorBoard", "give tensorboardX numbers and numpy's arrays", tools="tensorboard"),
    _group(
        "Data pipes",
        "subclass Dataset or IterableDataset",
        data="IterDataPipe MapDataPipe datapipes",
    ),
    _group("Segments", "use tt.scatter_reduce with each element's segment", "segment_reduce"),
    _group("Indexing by a method", "use a subscript, as in x[i]", Tensor="index"),
    _group("Hashing", "hash x.numpy().tobytes() with hashlib", "hash_tensor"),
    _group(
        "DLPack capsules",
        "pass the tensor itself to the other's from_dlpack",
        "to_dlpack",
        tools="dlpack",
    ),
    _group(
        "Modules that are gathered at the top",
        "import from typedtensor itself, as in tt.manual_seed and tt.load",
        "functional random serialization",
    ),
    _group(
        "Names for annotations",
        "annotate with tt.Tensor, tt.dtype, tt.device, tt.Size or Python's own types",
        "return_types typename types",
    ),
    _group("Sequences and signals", "use SciPy's, and tt.from_numpy", "quasirandom signal"),
    _group(
        "Memory formats of weights",
        "use model.to(memory_format=tt.channels_last)",
        utils="convert_conv2d_weight_memory_format convert_conv3d_weight_memory_format",
    ),
    _group(
        "Building without values",
        'build the layer with device="meta", and then call its to_empty',
        nn="factory_kwargs",
        utils="skip_init",
    ),
    _group(
        "Swapping an optimizer's state",
        "use the optimizer's state_dict and load_state_dict",
        optim="swap_in_optimizer_params_and_state",
    ),
    _group(
        "Anomaly detection",
        "use `with tt.autograd.detect_anomaly():`",
        autograd="set_detect_anomaly",
    ),
)

_RARE_MATHEMATICS: Final = (
    _group(
        "Transformed distributions",
        "use tt.distributions.TransformedDistribution, or subclass tt.distributions.Distribution",
        distributions="FisherSnedecor GeneralizedPareto InverseGamma Kumaraswamy LogisticNormal",
    ),
    _group(
        "Other distributions",
        "subclass tt.distributions.Distribution; scipy.stats can sample most",
        distributions="""ContinuousBernoulli ExponentialFamily LKJCholesky VonMises Wishart
        exp_family""",
    ),
    _group(
        "Covariances of low rank",
        "use tt.distributions.MultivariateNormal with the whole covariance",
        distributions="LowRankMultivariateNormal",
    ),
    _group(
        "Transforms",
        "choose among tt.distributions.transforms, or subclass tt.distributions.Transform",
        distributions="""CatTransform CorrCholeskyTransform CumulativeDistributionTransform
        LowerCholeskyTransform PositiveDefiniteTransform ReshapeTransform StackTransform
        StickBreakingTransform biject_to constraint_registry identity_transform transform_to""",
        transforms="""CatTransform CorrCholeskyTransform CumulativeDistributionTransform
        LowerCholeskyTransform PositiveDefiniteTransform ReshapeTransform StackTransform
        StickBreakingTransform identity_transform""",
    ),
    _group(
        "Constraints of mixtures",
        "use the support of the components",
        constraints="MixtureSameFamilyConstraint",
    ),
    _group(
        "Forward-mode derivatives",
        "use tt.func.jacrev, or tt.autograd.functional.jvp",
        func="jacfwd jvp linearize",
        autograd="forward_ad",
    ),
    _group(
        "Preparing for transforms",
        "pass the function as it is, and build batch norms with track_running_stats=False",
        func="debug_unwrap functionalize replace_all_batch_norm_modules_",
    ),
    _group("Patterns", "use einops.rearrange", func="rearrange"),
)

_MACHINERY: Final = (
    _group(
        "Compilers and captured graphs",
        "write plain Python, and use tt.onnx.export to run a model without it",
        """AggregationType DispatchKey ScriptFunction SymBool SymFloat SymInt Tag _C _dynamo
        _inductor cond export import_ir_module import_ir_module_from_buffer
        merge_type_from_type_comment nativert package parse_ir parse_schema parse_type_comment
        sym_float sym_int sym_ite sym_max sym_min sym_not sym_sum unify_type_list while_loop""",
        Module="compile",
        F="boolean_dispatch",
        jit="freeze load save trace trace_module",
        cuda="""CUDAGraph graph graph_pool_handle graphs is_current_stream_capturing
        make_graphed_callables""",
    ),
    _group(
        "Other devices",
        'the devices are "cpu", "cuda" and "meta"; ask tt.cuda.is_available()',
        "accelerator cpu get_device_module mps mtia xpu",
        Tensor="ipu is_ipu is_xla mtia xpu",
        Module="ipu mtia xpu",
    ),
    _group(
        "Several processes",
        "use tt.distributed for training, and otherwise Python's own threads or processes",
        "fork futures multiprocessing numa wait",
        Tensor="is_shared share_memory_",
        Module="share_memory",
        nn="DataParallel",
        parallel="DataParallel data_parallel gather parallel_apply replicate scatter",
    ),
    _group(
        "Other collectives",
        "use tt.distributed.all_reduce and tt.distributed.broadcast, or mpi4py on x.numpy()",
        distributed="""all_gather all_gather_into_tensor all_gather_object all_to_all
        broadcast_object_list gather irecv isend new_group recv reduce reduce_scatter rpc scatter
        send""",
    ),
    _group(
        "Sharded training",
        "use tt.distributed.DistributedDataParallel, and tt.distributed.save_training",
        distributed="checkpoint device_mesh fsdp optim pipelining tensor",
    ),
    _group(
        "Streams and events",
        "work on a GPU runs in order; call tt.cuda.synchronize() before reading a clock",
        "Event Stream",
        Tensor="record_stream",
        cuda="""Event ExternalStream GreenContext Stream StreamContext current_stream default_stream
        get_stream_from_external set_stream stream streams""",
    ),
    _group(
        "The current GPU",
        "use tt.cuda.set_device, or pass device=",
        cuda="device device_of init",
    ),
    _group(
        "The GPU's memory",
        "use tt.cuda.memory_allocated and tt.cuda.memory_reserved, or CuPy's pool, which holds it",
        cuda="""CUDAPluggableAllocator MemPool caching_allocator_alloc caching_allocator_delete
        caching_allocator_disabled caching_allocator_enable change_current_allocator
        get_allocator_backend get_per_process_memory_fraction host_memory_stats
        host_memory_stats_as_nested_dict ipc_collect max_memory_allocated max_memory_cached
        max_memory_reserved mem_get_info memory_cached memory_snapshot memory_stats
        memory_stats_as_nested_dict memory_summary reset_accumulated_host_memory_stats
        reset_accumulated_memory_stats reset_max_memory_allocated reset_max_memory_cached
        reset_peak_host_memory_stats reset_peak_memory_stats set_per_process_memory_fraction
        use_mem_pool""",
    ),
    _group(
        "The GPU's hardware",
        "ask cupy.cuda, or nvidia-smi",
        cuda="""can_device_access_peer check_error clock_rate cudart current_blas_handle
        current_solver_handle device_memory_used get_arch_list get_device_capability
        get_device_properties get_gencode_flags is_bf16_supported is_tf32_supported
        list_gpu_processes memory_usage power_draw temperature utilization""",
    ),
    _group(
        "The GPU's errors",
        "catch MemoryError or RuntimeError",
        "AcceleratorError OutOfMemoryError",
        cuda="AcceleratorError OutOfMemoryError",
    ),
    _group(
        "Seeds",
        "use tt.manual_seed, tt.seed and tt.initial_seed, or a tt.Generator",
        "thread_safe_generator",
        cuda="initial_seed seed seed_all",
    ),
    _group(
        "Deterministic algorithms",
        "there is no such switch; call tt.manual_seed, and keep tt.set_num_threads the same",
        """are_deterministic_algorithms_enabled get_deterministic_debug_mode
        is_deterministic_algorithms_warn_only_enabled set_deterministic_debug_mode
        use_deterministic_algorithms""",
    ),
    _group(
        "Pools of threads",
        "there is one; size it with tt.set_num_threads",
        "get_num_interop_threads init_num_threads set_num_interop_threads",
        autograd="is_multithreading_enabled set_multithreading_enabled",
    ),
    _group(
        "Profilers",
        "use cProfile, or a profiler that samples; typedtensor dry-run counts FLOPs and memory",
        "monitor profiler",
        cuda="nvtx profiler",
        tools="benchmark flop_counter",
        autograd="DeviceType ProfilerActivity ProfilerState kineto_available profiler",
    ),
    _group(
        "Switches of PyTorch's insides",
        "there is no such switch; remove the line",
        "contrib is_warn_always_enabled set_flush_denormal set_warn_always",
        autograd="enforce_grad_layout_policy is_view_replay_enabled",
        cuda="get_sync_debug_mode set_sync_debug_mode",
    ),
    _group(
        "The build",
        "use tt.show_config()",
        "compiled_with_cxx11_abi torch_version version",
        tools="collect_env",
    ),
)

GROUPS: Final = (
    *_WOULD_MAKE_TYPES_FALSE,
    *_OTHER_TENSORS,
    *_OTHER_SPELLINGS,
    *_RARE_MATHEMATICS,
    *_MACHINERY,
)
