//! DataFusion's settings.

use std::path::Path;
use std::sync::Arc;

use datafusion::execution::FunctionRegistry;
use datafusion::execution::memory_pool::FairSpillPool;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::prelude::{SessionConfig, SessionContext};
use tabgrid_core::{Context, Result};

use crate::errors::ours;
use crate::naming::CastsInNames;

/// A session that holds to half of the memory budget, since the scans take the rest, and spills to `spill`.
pub(crate) fn session(context: &Context, spill: &Path) -> Result<SessionContext> {
    let mut config = SessionConfig::new().with_target_partitions(context.threads).with_round_robin_repartition(false);
    let options = config.options_mut();
    options.sql_parser.enable_ident_normalization = false;
    options.sql_parser.map_string_types_to_utf8view = false;
    options.execution.sort_spill_reservation_bytes =
        (context.memory / 16 / context.threads as u64).min(10 << 20) as usize;
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_pool(Arc::new(FairSpillPool::new((context.memory / 2) as usize)))
        .with_temp_file_path(spill)
        .with_max_temp_directory_size(u64::MAX);
    let mut session = SessionContext::new_with_config_rt(config, runtime.build_arc().map_err(ours)?);
    session.register_expr_planner(Arc::new(CastsInNames)).map_err(ours)?;
    Ok(session)
}
