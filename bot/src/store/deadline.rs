//! A deadline on every database call. A connection that goes silent, as in a failover, would otherwise be awaited
//! for ever.

use std::{io, time::Duration};

use futures_util::{
    FutureExt, StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream},
};
use sqlx::{
    Any, AnyConnection, AnyPool, Either, Execute, Executor, SqlStr,
    any::{AnyQueryResult, AnyRow, AnyStatement, AnyTypeInfo},
};

/// A pool or a transaction, each of whose calls fails when it gets no answer in time.
#[derive(Clone, Debug)]
pub(super) struct Timed<T> {
    inner: T,
    limit: Duration,
}

pub(super) type Pool = Timed<AnyPool>;
pub(super) type Transaction = Timed<sqlx::Transaction<'static, Any>>;

impl Pool {
    pub(super) fn new(inner: AnyPool, limit: Duration) -> Self {
        Self { inner, limit }
    }

    pub(super) async fn begin(&self) -> sqlx::Result<Transaction> {
        Ok(Timed {
            inner: within(self.limit, self.inner.begin()).await?,
            limit: self.limit,
        })
    }

    /// For work that sets a deadline of its own.
    pub(super) fn untimed(&self) -> &AnyPool {
        &self.inner
    }
}

impl Transaction {
    pub(super) async fn commit(self) -> sqlx::Result<()> {
        within(self.limit, self.inner.commit()).await
    }

    fn connection(&mut self) -> &mut AnyConnection {
        &mut self.inner
    }
}

pub(super) async fn within<T, E: From<sqlx::Error>>(
    limit: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    tokio::time::timeout(limit, call).await.unwrap_or_else(|_| {
        let silence = format!("no answer within {} s", limit.as_secs());
        Err(sqlx::Error::Io(io::Error::new(io::ErrorKind::TimedOut, silence)).into())
    })
}

type Steps<'e> = BoxStream<'e, sqlx::Result<Either<AnyQueryResult, AnyRow>>>;

/// The limit is for each row, so that a long answer is not taken for silence.
fn each_within(limit: Duration, steps: Steps<'_>) -> Steps<'_> {
    stream::try_unfold(steps, move |mut steps| async move {
        let step = within(limit, steps.next().map(Option::transpose)).await?;
        Ok(step.map(|step| (step, steps)))
    })
    .boxed()
}

macro_rules! executor {
    ($timed:ty, $inner:ident) => {
        impl<'c> Executor<'c> for $timed {
            type Database = Any;

            fn fetch_many<'e, 'q: 'e, E>(self, query: E) -> Steps<'e>
            where
                'c: 'e,
                E: 'q + Execute<'q, Any>,
            {
                each_within(self.limit, self.$inner().fetch_many(query))
            }

            fn fetch_optional<'e, 'q: 'e, E>(
                self,
                query: E,
            ) -> BoxFuture<'e, sqlx::Result<Option<AnyRow>>>
            where
                'c: 'e,
                E: 'q + Execute<'q, Any>,
            {
                within(self.limit, self.$inner().fetch_optional(query)).boxed()
            }

            fn prepare_with<'e>(
                self,
                sql: SqlStr,
                parameters: &'e [AnyTypeInfo],
            ) -> BoxFuture<'e, sqlx::Result<AnyStatement>>
            where
                'c: 'e,
            {
                within(self.limit, self.$inner().prepare_with(sql, parameters)).boxed()
            }
        }
    };
}

executor!(&'c Pool, untimed);
executor!(&'c mut Transaction, connection);
